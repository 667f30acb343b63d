// Picks the vendor's part of warpfit_matrix.h in an ordinary build. Include that, not this.
#pragma once

#ifdef __HIP__
#include "warpfit/amd/warpfit_vendor_matrix.h"
#else
#include "warpfit/nvidia/warpfit_vendor_matrix.h"
#endif
