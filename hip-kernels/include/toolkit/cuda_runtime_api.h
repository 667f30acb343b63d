#include "cuda_on_amd.h"
