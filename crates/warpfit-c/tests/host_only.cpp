// The header in a file for the host compiler, without exceptions, for kernels that are compiled elsewhere.
#include <warpfit/launch.hpp>

void scale(float* data, int count);
void rows(float* data, warpfit::Slice slice);

warpfit::Status launch_both(float* data, int count, warpfit::Site site = warpfit::Site::here()) {
    static const auto sliced = warpfit::declare(rows, warpfit::Contract().items_per_block(1).offset(warpfit::Axis::X));
    const warpfit::Status status = warpfit::launch(scale, {(count + 255) / 256, 256, 0, nullptr, site}, data, count);
    if (!status.ok()) return status;
    return sliced.launch(warpfit::Request::for_items(count).block(64), {nullptr, site}, data);
}
