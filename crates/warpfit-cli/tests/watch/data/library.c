// Passes a launch on, so that the call comes from a library of any name.
typedef unsigned U;
typedef void* H;
int cuLaunchKernel(H, U, U, U, U, U, U, U, H, H, H);

int pass_on(H f, U x, U y, U z, U a, U b, U c, U smem, H stream, H arguments, H extra) {
    return cuLaunchKernel(f, x, y, z, a, b, c, smem, stream, arguments, extra);
}
