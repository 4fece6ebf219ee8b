// A three-point blur of sin(x) along each row, with a schedule written by hand.
//
//   blur = fuser.from_mlir(open("examples/scheduled.mlir").read())
//   y = blur(x)  # x is a float32 array of 64 by 1026
//
// `--schedule` keeps the loops that it finds, so the kernel runs as written: a block for each row, of 128 threads
// that each store two vectors of 4.
!id = !iterdomain.id
!row = tensor<64x1026xf32>
!out = tensor<64x1024xf32>

func.func @blur(%x: !row) -> !out {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %m1 = arith.constant -1 : index
  %m2 = arith.constant -2 : index

  // Three neighbours want each sine, so a block computes its row of them once, into shared memory.
  %sin = math.sin %x : !row
  %t = "iterdomain.stage"(%sin) {memory = "shared", reason = "read at three offsets"} : (!row) -> !row

  // t[:, :-2], t[:, 1:-1] and t[:, 2:]
  %rows, %cols = "iterdomain.axes"(%t) : (!row) -> (!id, !id)
  %early = "iterdomain.resize"(%cols, %c0, %m2) {kind = "iteration"} : (!id, index, index) -> !id
  %inner = "iterdomain.resize"(%cols, %m1, %m1) {kind = "iteration"} : (!id, index, index) -> !id
  %late = "iterdomain.resize"(%cols, %m2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
  %left = "iterdomain.slice"(%t, %rows, %early) : (!row, !id, !id) -> !out
  %centre = "iterdomain.slice"(%t, %rows, %inner) : (!row, !id, !id) -> !out
  %right = "iterdomain.slice"(%t, %rows, %late) : (!row, !id, !id) -> !out
  %pair = arith.addf %left, %centre : !out
  %y = arith.addf %pair, %right : !out

  // The result's loops: [block(64), unroll(2), thread(128), vector(4)].
  %i, %j = "iterdomain.axes"(%y) : (!out) -> (!id, !id)
  %vectors, %lane = "iterdomain.split"(%j, %c4) : (!id, index) -> (!id, !id)
  %step, %thread = "iterdomain.split"(%vectors, %c128) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %step, %thread, %lane) {bindings = ["block", "unroll", "thread", "vector"]}
      : (!out, !id, !id, !id, !id) -> ()

  // The stage's loops run over one block's tile: [serial(1), serial(9), thread(128)].
  %round, %filler = "iterdomain.split"(%cols, %c128) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%t, %rows, %round, %filler) {bindings = ["serial", "serial", "thread"]}
      : (!row, !id, !id, !id) -> ()
  return %y : !out
}
