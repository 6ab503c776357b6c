#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/errc.hpp"
#include "util/strings.hpp"

#include <exception>
#include <expected>
#include <format>
#include <string>

namespace swactor::util {

/// An error code and its message, for the components that do not use CAF. The
/// public API converts it to a `caf::error`.
struct error {
  errc code = errc::none;
  std::string message;

  error() = default;

  explicit error(errc error_code, std::string_view text = {})
    : code(error_code), message(text) {}

  template <class... Args>
    requires(sizeof...(Args) > 0)
  error(errc error_code, std::format_string<Args...> format, Args&&... args)
    : code(error_code),
      message(std::format(format, std::forward<Args>(args)...)) {}

  explicit operator bool() const noexcept {
    return code != errc::none;
  }

  SWACTOR_FIELDS(code, message)
};

/// Carries an `error` out of code that cannot return one, such as a constructor
/// or a recursive parser.
class error_exception : public std::exception {
public:
  explicit error_exception(error cause) : error_(std::move(cause)) {}

  error_exception(errc code, std::string_view message)
    : error_(code, message) {}

  template <class... Args>
    requires(sizeof...(Args) > 0)
  error_exception(errc code, std::format_string<Args...> format, Args&&... args)
    : error_(code, format, std::forward<Args>(args)...) {}

  const error& get_error() const noexcept {
    return error_;
  }

  const char* what() const noexcept override {
    return error_.message.c_str();
  }

private:
  error error_;
};

/// Returns the value of `result`, or throws its error as an `error_exception`.
template <class T>
T value_or_throw(std::expected<T, error> result) {
  if (!result)
    throw error_exception{std::move(result.error())};
  return *std::move(result);
}

/// Returns the message of the exception that is being handled.
inline std::string get_current_exception_message() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

} // namespace swactor::util
