// Differences of sin(x), by 8 blocks that stride over a long vector.
//
//   diff = fuser.from_mlir(open("examples/grid_stride.mlir").read())
//   y = diff(x)  # x is a float32 array of 100,001
//
// Only the result has loops. `--propagate-schedule` replays them on the stage, finds that a thread needs its
// neighbour's sine, and puts a tile of 129 in shared memory, inside the serial loop.
!id = !iterdomain.id
!x = tensor<100001xf32>
!y = tensor<100000xf32>

func.func @diff(%x: !x) -> !y {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %m1 = arith.constant -1 : index

  %sin = math.sin %x : !x
  %t = "iterdomain.stage"(%sin) {memory = "any", reason = "read at two offsets"} : (!x) -> !x

  // t[1:] - t[:-1]
  %all = "iterdomain.axes"(%t) : (!x) -> !id
  %late = "iterdomain.resize"(%all, %m1, %c0) {kind = "iteration"} : (!id, index, index) -> !id
  %early = "iterdomain.resize"(%all, %c0, %m1) {kind = "iteration"} : (!id, index, index) -> !id
  %right = "iterdomain.slice"(%t, %late) : (!x, !id) -> !y
  %left = "iterdomain.slice"(%t, %early) : (!x, !id) -> !y
  %y = arith.subf %right, %left : !y

  // [serial(98), block(8), thread(128)]
  %i = "iterdomain.axes"(%y) : (!y) -> !id
  %tiles, %thread = "iterdomain.split"(%i, %c128) : (!id, index) -> (!id, !id)
  %step, %block = "iterdomain.split"(%tiles, %c8) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%y, %step, %block, %thread) {bindings = ["serial", "block", "thread"]}
      : (!y, !id, !id, !id) -> ()
  return %y : !y
}
