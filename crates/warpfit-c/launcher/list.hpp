#pragma once

#include <string.h>

namespace warpfit::detail {

// In place of std::vector and std::string, which would tie the library to one C++ standard library.
template <class T> class List {
  public:
    List() = default;
    explicit List(size_t length) : items_(length != 0 ? new T[length]() : nullptr), size_(length) {}
    List(const List& other) : List(other.size_) {
        for (size_t at = 0; at < size_; ++at) items_[at] = other.items_[at];
    }
    List& operator=(List other) {
        T* const old = items_;
        items_ = other.items_;
        size_ = other.size_;
        other.items_ = old;
        return *this;
    }
    ~List() { delete[] items_; }

    void push(const T& item) {
        List longer(size_ + 1);
        for (size_t at = 0; at < size_; ++at) longer.items_[at] = items_[at];
        longer.items_[size_] = item;
        *this = longer;
    }

    size_t size() const { return size_; }
    T* begin() const { return items_; }
    T* end() const { return items_ + size_; }
    T& operator[](size_t at) const { return items_[at]; }
    T& last() const { return items_[size_ - 1]; }

  private:
    T* items_ = nullptr;
    size_t size_ = 0;
};

// A copy of `text`, whose `begin()` is null if that is.
inline List<char> keep(const char* text) {
    if (text == nullptr) return {};
    List<char> kept(strlen(text) + 1);
    memcpy(kept.begin(), text, kept.size());
    return kept;
}

}  // namespace warpfit::detail
