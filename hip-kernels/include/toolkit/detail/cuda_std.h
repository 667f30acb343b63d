// libcu++ is the standard library under another name. clang allows its constexpr parts in kernels.
#pragma once

#include <cstddef>

namespace cuda {
namespace std {
using namespace ::std;
}
}  // namespace cuda
