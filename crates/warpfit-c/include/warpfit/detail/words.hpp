// Sizes, requests and contracts. Include <warpfit/launch.hpp>, not this.
#pragma once

namespace warpfit {
namespace detail {

template <class... T> using IfNumbers = std::enable_if_t<(std::is_convertible_v<T, uint64_t> && ...)>;

// A negative number becomes 2^63 or more, which is refused as negative.
template <class T> constexpr uint64_t widen(T number) {
    if constexpr (std::is_floating_point_v<T>) {
        if (!(number >= 0 && static_cast<double>(number) < 0x1p63)) return UINT64_MAX;
    }
    return static_cast<uint64_t>(number);
}

// Any number. Braces would refuse to convert an int to a uint64_t.
struct Count {
    uint64_t value;
    template <class T, class = IfNumbers<T>> constexpr Count(T number) : value(widen(number)) {}
};

struct Access;

}  // namespace detail

// A size along three axes, in 64 bits. It converts from numbers and from a dim3.
struct Dim3 {
    uint64_t x, y, z;

    template <class A, class B = int, class C = int, class = detail::IfNumbers<A, B, C>>
    constexpr Dim3(A along_x, B along_y = 1, C along_z = 1)
        : x(detail::widen(along_x)), y(detail::widen(along_y)), z(detail::widen(along_z)) {}
    constexpr Dim3(dim3 size) : x(size.x), y(size.y), z(size.z) {}
};

namespace detail {

constexpr void put(uint64_t (&to)[3], Dim3 size) {
    to[0] = size.x;
    to[1] = size.y;
    to[2] = size.z;
}

constexpr Dim3 get(const uint64_t* size) { return {size[0], size[1], size[2]}; }

}  // namespace detail

// Each of these holds a string literal: a keyword of the command line.

class BlockRule {
  public:
    static const BlockRule Fixed, Any, AnyWarps, Pow2Threads, Pow2Warps;

  private:
    friend class Contract;
    explicit constexpr BlockRule(const char* keyword) : keyword_(keyword) {}
    const char* keyword_;
};
inline constexpr BlockRule BlockRule::Fixed{"fixed"};
inline constexpr BlockRule BlockRule::Any{"any"};
inline constexpr BlockRule BlockRule::Pow2Threads{"pow2-threads"};
inline constexpr BlockRule BlockRule::AnyWarps{"any-warps"};
inline constexpr BlockRule BlockRule::Pow2Warps{"pow2-warps"};

class IndexWidth {
  public:
    static const IndexWidth I32, U32, U64;

  private:
    friend class Contract;
    explicit constexpr IndexWidth(const char* keyword) : keyword_(keyword) {}
    const char* keyword_;
};
inline constexpr IndexWidth IndexWidth::I32{"i32"};
inline constexpr IndexWidth IndexWidth::U32{"u32"};
inline constexpr IndexWidth IndexWidth::U64{"u64"};

class GridPolicy {
  public:
    static const GridPolicy OverflowOnly, Always, Fill, Never;

  private:
    friend class Request;
    explicit constexpr GridPolicy(const char* keyword) : keyword_(keyword) {}
    const char* keyword_;
};
inline constexpr GridPolicy GridPolicy::OverflowOnly{"overflow-only"};
inline constexpr GridPolicy GridPolicy::Always{"always"};
inline constexpr GridPolicy GridPolicy::Fill{"fill"};
inline constexpr GridPolicy GridPolicy::Never{"never"};

// How items are dealt out along one axis of the grid.
class Mapping {
  public:
    static constexpr Mapping PerThread(detail::Count items) { return {"per-thread", items.value}; }
    static constexpr Mapping PerBlock(detail::Count items) { return {"per-block", items.value}; }
    // A block takes blockDim.y items.
    static const Mapping PerBlockRow;

  private:
    friend class Contract;
    constexpr Mapping(const char* keyword, uint64_t items) : keyword_(keyword), items_(items) {}
    const char* keyword_;
    uint64_t items_;
};
inline constexpr Mapping Mapping::PerBlockRow{"per-block-row", 0};

// The warp size that a kernel's code assumes.
class Lanes {
  public:
    static constexpr Lanes Exactly(detail::Count lanes) { return Lanes(lanes.value); }
    static const Lanes Any;

  private:
    friend class Contract;
    explicit constexpr Lanes(uint64_t count) : count_(count) {}
    uint64_t count_;
};
inline constexpr Lanes Lanes::Any{UINT64_MAX};

// What a kernel tolerates. Every repair needs its permission: an empty contract allows no change.
class Contract {
    using Raw = warpfit_contract;

    // It comes first, or clang cannot use it in a constant.
    template <class T> constexpr Contract with(T Raw::* field, T value) const {
        Contract next = *this;
        next.raw_.*field = value;
        return next;
    }

  public:
    constexpr Contract() { raw_.size = sizeof raw_; }

    [[nodiscard]] constexpr Contract mapping(Axis axis, Mapping dealt) const {
        Contract next = *this;
        next.raw_.mapping[axis] = dealt.keyword_;
        next.raw_.items[axis] = dealt.items_;
        return next;
    }
    [[nodiscard]] constexpr Contract items_per_thread(Dim3 items) const { return on_each(Mapping::PerThread, items); }
    [[nodiscard]] constexpr Contract items_per_block(Dim3 items) const { return on_each(Mapping::PerBlock, items); }

    // Any grid covers the work along `axis`.
    [[nodiscard]] constexpr Contract stride(Axis axis) const { return indexing(axis, "stride"); }
    // The kernel's last parameter is a Slice, and it can run in slices along `axis`.
    [[nodiscard]] constexpr Contract offset(Axis axis) const { return indexing(axis, "offset"); }

    // Caps and slices are multiples of this many blocks.
    [[nodiscard]] constexpr Contract granule(Dim3 blocks) const {
        return stating(WARPFIT_GRANULE, &Raw::granule, blocks);
    }
    [[nodiscard]] constexpr Contract block(BlockRule rule) const { return with(&Raw::block_rule, rule.keyword_); }
    // The only counts of threads that the kernel is right for, such as block_sizes(32, 1024).
    template <class... Counts> [[nodiscard]] constexpr Contract block_sizes(Counts... threads) const {
        static_assert(sizeof...(Counts) >= 1 && sizeof...(Counts) <= 16, "1 to 16 block sizes");
        const uint64_t sizes[16] = {detail::Count(threads).value...};
        Contract next = *this;
        for (int at = 0; at < 16; ++at) next.raw_.block_sizes[at] = sizes[at];
        return next;
    }
    // No thread may lie beyond the items.
    [[nodiscard]] constexpr Contract no_bounds_check() const { return with(&Raw::no_bounds_check, uint64_t{1}); }
    // The axis along which a block of several axes may change.
    [[nodiscard]] constexpr Contract block_axis(Axis axis) const {
        return with(&Raw::block_axis, axis == X ? "x" : axis == Y ? "y" : "z");
    }
    [[nodiscard]] constexpr Contract index_width(IndexWidth width) const {
        return with(&Raw::index_width, width.keyword_);
    }
    // Bytes of dynamic shared memory, which then follow the block.
    [[nodiscard]] constexpr Contract smem(detail::Count fixed, detail::Count per_warp, detail::Count per_thread) const {
        return stating(WARPFIT_SMEM, &Raw::smem, {fixed.value, per_warp.value, per_thread.value});
    }
    [[nodiscard]] constexpr Contract lanes(Lanes assumed) const { return with(&Raw::lanes, assumed.count_); }
    // Blocks wait for each other: the launch is cooperative, all resident and never sliced.
    [[nodiscard]] constexpr Contract cooperative() const { return with(&Raw::cooperative, uint64_t{1}); }

  private:
    friend struct detail::Access;

    constexpr Contract stating(uint64_t bit, uint64_t (Raw::*field)[3], Dim3 value) const {
        Contract next = with(&Raw::stated, raw_.stated | bit);
        detail::put(next.raw_.*field, value);
        return next;
    }
    constexpr Contract on_each(Mapping (*kind)(detail::Count), Dim3 items) const {
        return mapping(X, kind(items.x)).mapping(Y, kind(items.y)).mapping(Z, kind(items.z));
    }
    constexpr Contract indexing(Axis axis, const char* keyword) const {
        Contract next = *this;
        next.raw_.indexing[axis] = keyword;
        return next;
    }

    Raw raw_{};
};

// A grid, or items, or both, with whatever else the caller has decided.
class Request {
  public:
    static Request for_items(Dim3 count) { return Request().items(count); }
    static Request for_grid(Dim3 blocks) { return Request().grid(blocks); }
    // One block a row, with a grid that does not depend on the block.
    static Request for_rows(Dim3 rows, detail::Count length) { return for_items(rows).row_len(length); }

    [[nodiscard]] Request grid(Dim3 blocks) const { return stating(WARPFIT_GRID, &Request::grid_, blocks); }
    [[nodiscard]] Request items(Dim3 count) const { return stating(WARPFIT_ITEMS, &Request::items_, count); }
    [[nodiscard]] Request block(Dim3 threads) const {
        return stating(WARPFIT_BLOCK, &Request::block_, threads, WARPFIT_NUM_WARPS);
    }
    [[nodiscard]] Request num_warps(detail::Count warps) const {
        return stating(WARPFIT_NUM_WARPS, &Request::block_, Dim3(warps.value), WARPFIT_BLOCK);
    }
    [[nodiscard]] Request row_len(detail::Count length) const {
        return stating(WARPFIT_ROW_LEN, &Request::row_len_, length.value);
    }
    [[nodiscard]] Request smem(detail::Count bytes) const {
        return stating(WARPFIT_SMEM, &Request::smem_, bytes.value);
    }
    // The grid is still in blocks.
    [[nodiscard]] Request cluster(Dim3 blocks) const { return stating(WARPFIT_CLUSTER, &Request::cluster_, blocks); }
    [[nodiscard]] Request policy(GridPolicy when) const { return stating(0, &Request::policy_, when.keyword_); }
    // Switches off a policy rule, such as "empty-grid".
    [[nodiscard]] Request allow(const char* rule) const {
        return stating(0, &Request::allowed_, allowed_ | warpfit_rule_bit(rule));
    }

    // What is stated, for `adapt` and `needs`. The rest is zero.
    Dim3 grid() const { return grid_; }
    Dim3 items() const { return items_; }
    uint64_t row_len() const { return row_len_; }
    uint64_t smem() const { return smem_; }

  private:
    friend struct detail::Access;

    Request() = default;

    template <class T> Request stating(uint64_t bit, T Request::* field, T value, uint64_t displaced = 0) const {
        Request next = *this;
        next.stated_ = (stated_ | bit) & ~displaced;
        next.*field = value;
        return next;
    }

    // No more than a compiler keeps out of memory, so that a chain of calls copies nothing.
    uint64_t stated_ = 0;
    Dim3 grid_{0, 0, 0}, items_{0, 0, 0}, block_{0, 0, 0}, cluster_{0, 0, 0};
    uint64_t row_len_ = 0, smem_ = 0, allowed_ = 0;
    const char* policy_ = nullptr;
};

// What stands between the chevrons: {grid, block}, {grid, block, smem} or {grid, block, smem, stream}.
class Shape {
  public:
    Shape(Dim3 grid, Dim3 block, detail::Count smem = 0, detail::RawStream stream = nullptr, Site site = Site::here())
        : raw_{{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, smem.value}, stream_(stream), site_(site) {}

  private:
    friend struct detail::Access;
    detail::RawShape raw_;
    detail::RawStream stream_;
    Site site_;
};

// The runtime's stream, or anything that converts to it, with the call site.
class Stream {
  public:
    Stream(detail::RawStream stream, Site site = Site::here()) : stream_(stream), site_(site) {}
    template <class T,
              class = std::enable_if_t<std::is_class_v<T> && std::is_convertible_v<const T&, detail::RawStream>>>
    Stream(const T& stream, Site site = Site::here()) : stream_(stream), site_(site) {}

  private:
    friend struct detail::Access;
    detail::RawStream stream_;
    Site site_;
};

}  // namespace warpfit
