#include "protocol/flat_spec.hpp"

#include "supervision/spec_validator.hpp"
#include "util/error.hpp"

namespace swactor::protocol {

namespace {

void append_subtree(const child_spec& spec, uint32_t depth,
                    std::vector<flat_spec>& list) {
  list.emplace_back(flatten_one(spec)).depth = depth;
  if (const auto* supervisor = spec.supervisor())
    for (const auto& child : supervisor->children())
      append_subtree(child, depth + 1, list);
}

supervisor_spec make_empty_supervisor(const flat_spec& flat) {
  supervisor_spec result{flat.name, *flat.supervisor};
  if (flat.pool)
    result.pool({flat.name, *flat.pool});
  return result;
}

child_spec read_subtree(const std::vector<flat_spec>& list,
                        size_t& next_index) {
  const auto& flat = list[next_index++];
  if (!flat.supervisor || flat.depth >= supervision::max_depth)
    return unflatten_one(flat);
  auto supervisor = make_empty_supervisor(flat);
  while (next_index < list.size() && list[next_index].depth == flat.depth + 1)
    supervisor.child(read_subtree(list, next_index));
  return {std::move(supervisor), flat.options};
}

} // namespace

flat_spec flatten_one(const child_spec& spec) {
  flat_spec flat{spec.name(), 0, spec.options(), {}, {}};
  const auto* runnable = &spec;
  if (const auto* supervisor = spec.supervisor()) {
    flat.supervisor = supervisor->options();
    if (supervisor->pool_model()) {
      runnable = &*supervisor->pool_model();
      flat.pool = runnable->options();
    }
  }
  if (runnable->code())
    throw util::error_exception{
      errc::invalid_spec,
      "{} has its own factory, which other nodes cannot run; register a child "
      "type, and use child_of_type",
      quote(spec.name())};
  return flat;
}

std::vector<flat_spec> flatten(const child_spec& spec) {
  std::vector<flat_spec> list;
  append_subtree(spec, 0, list);
  return list;
}

std::vector<flat_spec> flatten_all(const std::vector<supervisor_spec>& roots) {
  std::vector<flat_spec> list;
  for (const auto& root : roots)
    append_subtree(root, 0, list);
  return list;
}

child_spec unflatten_one(const flat_spec& flat) {
  if (flat.supervisor)
    return {make_empty_supervisor(flat), flat.options};
  return {flat.name, flat.options};
}

std::vector<child_spec> unflatten_all(const std::vector<flat_spec>& list) {
  std::vector<child_spec> roots;
  for (size_t next_index = 0; next_index < list.size();) {
    if (list[next_index].depth != 0)
      throw util::error_exception{
        errc::invalid_spec,
        "the spec is not a tree of at most {} levels: {} has depth {}",
        supervision::max_depth, quote(list[next_index].name),
        list[next_index].depth};
    roots.push_back(read_subtree(list, next_index));
  }
  return roots;
}

child_spec unflatten(const std::vector<flat_spec>& list) {
  auto roots = unflatten_all(list);
  if (roots.size() != 1)
    throw util::error_exception{errc::invalid_spec,
                                "the spec must have exactly one root, got {}",
                                roots.size()};
  return std::move(roots.front());
}

} // namespace swactor::protocol
