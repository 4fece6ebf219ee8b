// RUN: fuser-opt %s --fuse --schedule='target=sm_80 transpose=never' | filecheck %s --check-prefix=PLAIN
// RUN: fuser-opt %s --fuse --schedule='target=sm_80 tile=128' | filecheck %s --check-prefix=TILE

// PLAIN:     iterdomain.schedule = "pointwise"
// PLAIN-NOT: "iterdomain.stage"

// TILE:      iterdomain.schedule = "transpose"
// TILE:      "iterdomain.stage"
// TILE:      %[[ROWS:.*]]:2 = "iterdomain.split"(%{{.*}}#0, %c128)
// TILE-NEXT: %[[COLS:.*]]:2 = "iterdomain.split"(%{{.*}}#1, %c128)
// TILE-NEXT: "iterdomain.merge"(%[[ROWS]]#0, %[[COLS]]#0)

func.func @transpose(%x: tensor<1024x512xf32>) -> tensor<512x1024xf32> {
  %t = "iterdomain.permute"(%x) {order = [1, 0]} : (tensor<1024x512xf32>) -> tensor<512x1024xf32>
  return %t : tensor<512x1024xf32>
}
