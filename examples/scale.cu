// out = factor * x, with a thread for each element.
__global__ void __launch_bounds__(128) scale(const float *x, float factor, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = factor * x[i];
}
