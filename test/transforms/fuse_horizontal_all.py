# RUN: %python %s sm_80 --fuse-horizontal=kernels=all | filecheck %s
# RUN: %python %s sm_80 --fuse-horizontal | filecheck %s --check-prefix=AUTO
from tracing import case, f32


# CHECK-LABEL: func.func @norms(
# CHECK-NEXT:    %{{.*}}:3 = call @norms_0
# CHECK-NEXT:    return
# CHECK:       func.func private @norms_0({{.*}}"joins 3 independent kernels"
# AUTO-LABEL:  func.func @norms(
# AUTO-COUNT-3:  = call @norms_
@case([f32(8), f32(3, 5), f32(700)])
def norms(gradients):
    return [(gradient * gradient).sum() for gradient in gradients]
