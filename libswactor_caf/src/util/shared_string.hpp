#pragma once

#include <format>
#include <memory>
#include <string>

namespace swactor::util {

/// An immutable, reference-counted string. Exit reasons use it, since most
/// children have none and most others repeat theirs.
class shared_string {
public:
  shared_string() = default;

  shared_string(std::string_view text)
    : text_(text.empty() ? nullptr
                         : std::make_shared<const std::string>(text)) {}

  /// Allocates only if `text` differs from the current value.
  void assign(std::string_view text) {
    if (view() != text)
      *this = shared_string{text};
  }

  std::string_view view() const noexcept {
    return text_ != nullptr ? *text_ : std::string_view{};
  }

  operator std::string_view() const noexcept {
    return view();
  }

  bool empty() const noexcept {
    return text_ == nullptr;
  }

private:
  std::shared_ptr<const std::string> text_;
};

} // namespace swactor::util

template <>
struct std::formatter<swactor::util::shared_string>
  : std::formatter<std::string_view> {};
