#include "swactor/load_config.hpp"

#include "config/reader.hpp"
#include "runtime/error.hpp"
#include "util/error.hpp"

namespace swactor {

namespace {

caf::expected<node_config>
read_config_file(const std::filesystem::path& file,
                 const supervision::validation_context& context,
                 const config_overrides& overrides = {}) try {
  return config::read_file(file, context, overrides);
} catch (const util::error_exception& cause) {
  return runtime::to_caf_error(cause.get_error());
}

} // namespace

caf::expected<node_config> load_config(const std::filesystem::path& file,
                                       const factories& child_factories,
                                       const config_overrides& overrides) {
  return read_config_file(file,
                          {child_factories.strategies(),
                           [&child_factories](const child_spec& spec) {
                             child_factories.resolve(spec);
                           }},
                          overrides);
}

caf::expected<node_config> load_config(const std::filesystem::path& file) {
  return read_config_file(file, {strategies{}});
}

} // namespace swactor
