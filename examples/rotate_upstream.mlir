// Pads each row, and swaps the halves of the result while negating one, in upstream's dialects alone.
//
//   fuser-opt examples/rotate_upstream.mlir --compile=target=sm_90 --emit=ptx
func.func @rotate(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1] high[0, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %rows = tensor.dim %padded, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %padded, %c1 : tensor<?x?xf32>
  %half = affine.apply affine_map<()[n] -> (n floordiv 2)>()[%columns]
  %rest = arith.subi %columns, %half : index
  %left = tensor.extract_slice %padded[0, 0] [%rows, %half] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  %right = tensor.extract_slice %padded[0, %half] [%rows, %rest] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  %empty = tensor.empty(%rows, %rest) : tensor<?x?xf32>
  %negated = linalg.negf ins(%right : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = tensor.concat dim(1) %negated, %left : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
