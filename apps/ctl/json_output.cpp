#include "ctl/output.hpp"
#include "util/overloaded.hpp"
#include "json/conversions.hpp"

namespace swactor::cli {

namespace {

json::value voters_to_json(const cluster_status& status) {
  return {{"leader", json::make_string_or_null(status.leader)},
          {"problem", json::make_string_or_null(status.problem)},
          {"voters", json::to_json(status.voters)}};
}

} // namespace

std::string format_json(const request& sent_request,
                        const supported_requests::any_completed& outcome) {
  using namespace protocol;
  util::overloaded converters{
    [&](const completed<status_request>& status) {
      return sent_request.shows_only_voters ? voters_to_json(*status.result)
                                            : json::to_json(*status.result);
    },
    [](const completed<events_request>& events) {
      return json::value{{"events", json::to_json(*events.result)}};
    },
    [](const completed<explain_request>& explain) {
      return json::to_json(*explain.result);
    },
    [](const completed<whereis_request>& whereis) {
      const auto& found = *whereis.result;
      return json::value{{"name", found.name},
                         {"node", json::make_string_or_null(found.node)},
                         {"token", number(found.token)}};
    },
    [](const completed<call_request>& call) {
      return json::value{{"name", call.name}, {"reply", *call.result}};
    },
    [](const completed<add_request>& add) {
      if (auto replicas = add.spec.front().options.replicas)
        return json::value{{"name", add.result->name}, {"replicas", *replicas}};
      return json::to_json(*add.result);
    },
    [&](const completed<revoke_request>& revoke) {
      return json::value{{"certificate", sent_request.certificate_file},
                         {"key_fingerprint", revoke.key_fingerprint}};
    },
    [](const completed<start_request>& start) {
      return json::to_json(*start.result);
    },
    [&](const completed<apply_request>& apply) {
      return json::value{{"dry_run", apply.is_dry_run},
                         {"changes", json::to_json(*apply.result)},
                         {"skipped", sent_request.skipped_trees}};
    },
    [](const auto& other) { return json::value{{"name", get_target(other)}}; },
  };
  return json::format_line(std::visit(converters, outcome));
}

std::string format_json(const util::error& error) {
  return json::format_line(
    {{"error", name_of(error.code)}, {"reason", error.message}});
}

std::string format_json(const std::vector<recorded_event>& events) {
  std::string result;
  for (const auto& record : events)
    result += json::format_line(json::to_json(record));
  return result;
}

} // namespace swactor::cli
