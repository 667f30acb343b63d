// Needs sm_90. Takes what the kernels of exact.cu take, and an even number of blocks on x.
extern "C" __global__ void __cluster_dims__(2, 1, 1) clustered(unsigned* out, const unsigned* in) {
    const unsigned cluster = __clusterIdx().x + __clusterGridDimInClusters().x * (__clusterIdx().y + gridDim.y * blockIdx.z);
    const unsigned i = (2 * cluster + __clusterRelativeBlockRank()) * blockDim.x + threadIdx.x;
    out[i] += in[i] + cluster;
}
