#include "json/conversions.hpp"

#include "util/utf8.hpp"

#include <chrono>
#include <format>

namespace swactor::json {

namespace {

/// Returns `document` with `\xNN` for each invalid byte of its keys and
/// strings. A replacement character instead would make distinct texts equal.
value escape_document(const value& document) {
  if (document.is_string())
    return util::escape_invalid_utf8(document.get_ref<const std::string&>());
  if (document.is_primitive())
    return document;
  value result(document.type());
  for (const auto& entry : document.items()) {
    if (document.is_array())
      result.push_back(escape_document(entry.value()));
    else
      result[util::escape_invalid_utf8(entry.key())] =
        escape_document(entry.value());
  }
  return result;
}

} // namespace

value make_string_or_null(const std::string& text) {
  return text.empty() ? value{} : value(text);
}

value to_json(const child_status& child) {
  // An initializer list would first build an array for each pair, which is too
  // slow for hundreds of thousands of children.
  value::object_t fields;
  fields.reserve(12);
  fields.emplace_back("name", child.name);
  fields.emplace_back("supervisor", make_string_or_null(child.supervisor));
  fields.emplace_back("type", make_string_or_null(child.type));
  fields.emplace_back("state", name_of(child.state));
  fields.emplace_back("node", make_string_or_null(child.node));
  fields.emplace_back("generation", std::to_underlying(child.generation));
  fields.emplace_back("restarts", child.restarts);
  fields.emplace_back("token", child.token == fencing_token{}
                                 ? value{}
                                 : value(std::to_underlying(child.token)));
  fields.emplace_back("reason", make_string_or_null(child.reason));
  fields.emplace_back("last_exit", make_string_or_null(child.last_exit));
  fields.emplace_back("uptime_ms", child.uptime / std::chrono::milliseconds{1});
  fields.emplace_back("added", child.added);
  return fields;
}

value to_json(const node_status& node) {
  return {
    {"name", node.name},
    {"address", to_string(node.address)},
    {"state", name_of(node.state)},
    {"reason", make_string_or_null(node.reason)},
    {"load", node.load},
    {"labels", node.capabilities.labels},
    {"resources", node.capabilities.resources},
    {"reserved", node.reserved},
    {"types", node.capabilities.child_types},
  };
}

value to_json(const voter_status& voter) {
  return {{"name", make_string_or_null(voter.name)},
          {"address", to_string(voter.address)},
          {"reachable", voter.reachable}};
}

value to_json(const cluster_status& status) {
  auto roots = value::array();
  auto children = value::array();
  for (const auto& child : status.trees.children)
    (child.supervisor.empty() ? roots : children).push_back(to_json(child));
  value result{{"leader", make_string_or_null(status.leader)},
               {"problem", make_string_or_null(status.problem)},
               {"voters", to_json(status.voters)},
               {"nodes", to_json(status.nodes)}};
  result["roots"] = std::move(roots);
  result["children"] = std::move(children);
  return result;
}

value to_json(const node_fit& fit) {
  return {{"name", fit.node},
          {"fits", fit.fits},
          {"reason", make_string_or_null(fit.reason)}};
}

value to_json(const explanation& placement) {
  auto result = to_json(placement.child);
  result["nodes"] = to_json(placement.nodes);
  return result;
}

value to_json(const tree_change& change) {
  return {{"change", name_of(change.what)},
          {"name", change.name},
          {"supervisor", make_string_or_null(change.supervisor)},
          {"detail", make_string_or_null(change.detail)}};
}

value to_json(const recorded_event& record) {
  const auto& event = record.what;
  value result{{"serial", record.serial},
               {"time", format_timestamp(record.wall_time_us)},
               {"kind", name_of(event.kind)},
               {"child", make_string_or_null(event.child)},
               {"generation", std::to_underlying(event.generation)},
               {"node", make_string_or_null(event.node)},
               {"reason", make_string_or_null(event.reason)}};
  if (event.kind == event_kind::lagged)
    result["lost"] = event.lost;
  return result;
}

std::string format_line(const value& document) try {
  return document.dump(-1, ' ', true) + '\n';
} catch (const value::type_error&) {
  return escape_document(document).dump(-1, ' ', true) + '\n';
}

std::string format_timestamp(uint64_t wall_time_us) {
  using namespace std::chrono;
  return std::format("{:%FT%TZ}",
                     sys_time<milliseconds>{milliseconds{wall_time_us / 1000}});
}

} // namespace swactor::json
