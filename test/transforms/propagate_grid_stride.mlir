// RUN: fuser-opt %S/../../examples/grid_stride.mlir --fuse --schedule=target=sm_80 --propagate-schedule | filecheck %s
// RUN: fuser-opt %S/../../examples/grid_stride.mlir --fuse --schedule=target=sm_80 --propagate-schedule --lower-to-gpu \
// RUN:   | filecheck %s --check-prefix=CODE

// A block's tiles are far apart, so one box for them all would be the whole tensor.
// CHECK: %[[T:.*]] = "iterdomain.stage"(%{{.*}}) {memory = "shared"
// CHECK: "iterdomain.loops"(%[[T]], {{.*}}) {bindings = ["serial", "thread"], compute_at = 1 : i64}

// One barrier stands between filling the tile and reading it, and one before it is filled again.
// CODE:      gpu.func
// CODE:        scf.for %{{.*}} to %c98
// CODE:          math.sin
// CODE:          gpu.barrier
// CODE:          arith.subf
// CODE:          gpu.barrier
// CODE-NEXT:   }
// CODE-NEXT:   gpu.return
