// Picks the vendor's part of warpfit_data.h in an ordinary build. Include that, not this.
#pragma once

#ifdef __HIP__
#include "warpfit/amd/warpfit_vendor_data.h"
#else
#include "warpfit/nvidia/warpfit_vendor_data.h"
#endif
