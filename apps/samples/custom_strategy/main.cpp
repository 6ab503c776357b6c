// A restart strategy that looks at why a child failed. The config file chooses
// it by name, and gives it its parameters.

#include <caf/all.hpp>
#include <swactor/program/node_main.hpp>

using swactor::decision;

/// Gives up on permanent errors, and delays the restart after transient ones.
class triage : public swactor::restart_strategy {
public:
  explicit triage(swactor::argument_reader& args)
    : give_up_on_(args.get<phrases>("give_up_on", {})),
      wait_on_(args.get<phrases>("wait_on", {})),
      wait_(args.get<std::chrono::seconds>("wait", std::chrono::seconds{30})) {}

  decision on_exit(const swactor::child_exit& exit,
                   const swactor::siblings&) override {
    if (contains_any(exit.reason, give_up_on_))
      return decision::give_up("a restart cannot help");
    if (contains_any(exit.reason, wait_on_))
      return decision::restart().after(wait_);
    return decision::restart();
  }

  bool ties_siblings() const override {
    return false;
  }

private:
  using phrases = std::vector<std::string>;

  static bool contains_any(std::string_view reason, const phrases& any) {
    return std::ranges::any_of(any, [reason](const std::string& phrase) {
      return reason.contains(phrase);
    });
  }

  phrases give_up_on_;
  phrases wait_on_;
  swactor::duration wait_;
};

/// A stand-in for the client of a service. It throws any string that it
/// receives.
caf::behavior client(caf::event_based_actor*) {
  return {[](const std::string& reason) { throw std::runtime_error{reason}; }};
}

int main(int argc, char** argv) {
  swactor::factories types;
  types.add("client", client).add_strategy<triage>("triage");
  return swactor::node_main(argc, argv, types);
}
