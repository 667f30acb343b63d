// Picks the vendor's part of warpfit.h in an ordinary build. Include that, not this.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>

#include "warpfit/amd/warpfit_vendor.h"
#else
#include "warpfit/nvidia/warpfit_vendor.h"
#endif
