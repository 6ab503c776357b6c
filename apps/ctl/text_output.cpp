#include "ctl/output.hpp"
#include "ctl/status_text.hpp"
#include "ctl/terminal.hpp"
#include "util/overloaded.hpp"
#include "util/strings.hpp"
#include "json/conversions.hpp"

#include <format>

namespace swactor::cli {

namespace {

/// Formats one line, and escapes its control characters.
template <class... Args>
std::string format_line(std::format_string<Args...> format, Args&&... args) {
  return printable(std::format(format, std::forward<Args>(args)...)) + '\n';
}

std::string format_child(const child_status& child) {
  return format_line("{} is {}{}{}{}{}{}", child.name, name_of(child.state),
                     child.node.empty() ? "" : " on ", child.node,
                     child.token == fencing_token{}
                       ? ""
                       : std::format(" with token {}", number(child.token)),
                     child.reason.empty() ? "" : ": ", child.reason);
}

std::string format_status(const request& sent_request,
                          const cluster_status& status) {
  auto warning =
    status.problem.empty()
      ? ""
      : format_line("As far as this node knows; {}.", status.problem) + '\n';
  if (sent_request.shows_only_voters)
    return warning + format_voters(status);
  return std::format("{}{}\n{}", warning, format_nodes(status),
                     format_trees(status));
}

std::string format_fits(const std::vector<node_fit>& fits) {
  if (fits.empty())
    return "";
  table nodes{"NODE", "FITS", "WHY"};
  for (const auto& entry : fits)
    nodes.add_row(
      {entry.node,
       entry.fits ? cell{"yes", color::green} : cell{"no", color::red},
       entry.reason});
  return '\n' + nodes.render();
}

color get_color(tree_change::kind kind) {
  if (kind == tree_change::kind::add)
    return color::green;
  return kind == tree_change::kind::remove ? color::red : color::yellow;
}

std::string format_changes(const request& sent_request,
                           const completed<protocol::apply_request>& apply) {
  const auto& changes = *apply.result;
  std::string note;
  if (!sent_request.skipped_trees.empty())
    note =
      format_line("left out {}: {}", util::join(sent_request.skipped_trees),
                  skipped_tree_reason);
  if (changes.empty())
    return note + "nothing to change\n";
  table rows{"CHANGE", "NAME", "SUPERVISOR", "DETAIL"};
  for (const auto& entry : changes)
    rows.add_row({cell{name_of(entry.what), get_color(entry.what)}, entry.name,
                  entry.supervisor, entry.detail});
  auto count_text = std::format("{}{}", changes.size(),
                                changes.size() > 1 ? " changes" : " change");
  return std::format(
    "{}\n{}{}", rows.render(), note,
    apply.is_dry_run
      ? format_line("would apply {}; this was a dry run", count_text)
      : format_line("applied {}", count_text));
}

color get_color(event_kind kind) {
  using enum event_kind;
  if (kind == started || kind == ready)
    return color::green;
  if (kind == failed || kind == gave_up || kind == stuck)
    return color::red;
  return kind == stopped ? color::faint : color::yellow;
}

std::string format_event(const event& child_event) {
  if (child_event.kind == event_kind::lagged)
    return std::format("{} events were lost", child_event.lost);
  return std::format("{}{}{}{}{}", child_event.child,
                     child_event.node.empty() ? "" : " on ", child_event.node,
                     child_event.reason.empty() ? "" : ": ",
                     child_event.reason);
}

} // namespace

std::string format_text(const std::vector<recorded_event>& events) {
  table rows;
  rows.set_min_width(1, name_of(event_kind::restarting).size());
  for (const auto& [serial, time, child_event] : events)
    rows.add_row({cell{json::format_timestamp(time), color::faint},
                  cell{name_of(child_event.kind), get_color(child_event.kind)},
                  format_event(child_event)});
  return rows.render();
}

std::string format_text(const request& sent_request,
                        const supported_requests::any_completed& outcome) {
  using namespace protocol;
  util::overloaded formatters{
    [&](const completed<status_request>& status) {
      return format_status(sent_request, *status.result);
    },
    [](const completed<events_request>& events) {
      return format_text(*events.result);
    },
    [](const completed<explain_request>& explain) {
      return format_child(explain.result->child)
             + format_fits(explain.result->nodes);
    },
    [](const completed<whereis_request>& whereis) {
      return format_child(*whereis.result);
    },
    [](const completed<call_request>& call) {
      return format_line("{}", *call.result);
    },
    [](const kill_request& kill) {
      return format_line("killed {}", kill.name);
    },
    [](const completed<add_request>& add) {
      if (auto replicas = add.spec.front().options.replicas)
        return format_line("added {} with {}{}", add.result->name, *replicas,
                           *replicas == 1 ? " replica" : " replicas");
      return format_child(*add.result);
    },
    [](const remove_request& remove) {
      return format_line("removed {}", remove.name);
    },
    [](const stop_request& stop) {
      return format_line("stopped {}", stop.name);
    },
    [](const completed<start_request>& start) {
      return format_child(*start.result);
    },
    [&](const completed<apply_request>& apply) {
      return format_changes(sent_request, apply);
    },
    [](const drain_request& drain) {
      return format_line("{} is drained, and takes no children until undrain",
                         drain.node);
    },
    [](const undrain_request& undrain) {
      return format_line("{} takes children again", undrain.node);
    },
    [](const forget_request& forget) {
      return format_line("forgot {}", forget.node);
    },
    [](const change_voter_request& change) {
      return format_line("{} is {}a voter", change.node,
                         change.is_added ? "" : "no longer ");
    },
    [&](const revoke_request&) {
      return format_line("revoked {} and all other certificates of its key",
                         sent_request.certificate_file);
    },
  };
  return std::visit(formatters, outcome);
}

} // namespace swactor::cli
