#include "supervision/spec_preparation.hpp"

#include "util/error.hpp"

#include <format>

namespace swactor::supervision {

child_spec append_name_suffix(const child_spec& spec, std::string_view suffix) {
  if (suffix.empty())
    return spec;
  const auto* nested = spec.supervisor();
  if (nested == nullptr)
    return spec.named(std::format("{}{}", spec.name(), suffix));
  supervisor_spec renamed{std::format("{}{}", spec.name(), suffix),
                          nested->options()};
  if (nested->pool_model())
    renamed.pool(*nested->pool_model());
  for (const auto& member : nested->children())
    renamed.child(append_name_suffix(member, suffix));
  return {std::move(renamed), spec.options()};
}

child_spec prepare_added_spec(supervision_tree& trees,
                              std::string_view supervisor, child_spec spec,
                              const validation_context& context,
                              std::string_view suffix) {
  const auto* parent = trees.find_child(supervisor);
  if (parent == nullptr)
    throw util::error_exception{errc::no_such_child,
                                "there is no supervisor named {}",
                                quote(supervisor)};
  if (!parent->supervisor)
    throw util::error_exception{errc::invalid_argument,
                                "{} is not a supervisor", quote(supervisor)};
  const auto& parent_spec = *parent->spec.supervisor();
  if (const auto& model = parent_spec.pool_model();
      model && spec.supervisor() == nullptr) {
    bool is_unnamed = spec.name().empty();
    auto name = is_unnamed ? trees.generate_name(*parent, suffix) : spec.name();
    if (!spec.code() && spec.options().type.empty()) {
      auto args = spec.options().args;
      // The model was validated with its pool.
      if (is_unnamed && args.empty())
        return model->named(std::move(name.append(suffix)));
      spec = *model;
      args.insert_range(model->options().args);
      if (args != model->options().args)
        spec.args(std::move(args));
    }
    spec = spec.named(std::move(name));
  }
  validate_spec(spec, context, &parent_spec, trees.get_depth(*parent) + 1);
  return append_name_suffix(spec, suffix);
}

} // namespace swactor::supervision
