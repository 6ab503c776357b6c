#include "placement/scheduler.hpp"
#include "support/property.hpp"
#include "swactor/spec.hpp"

#include <deque>
#include <format>

using namespace swactor;
using namespace swactor::test;

namespace {

/// Nodes named a, b, c and so on; ties go to b.
struct scheduler_fixture {
  placement::candidate_node& add_node(label_map labels = {},
                                      resource_map resources = {}) {
    auto& node = nodes.emplace_back();
    node.name = static_cast<char>('a' + nodes.size() - 1);
    node.capabilities = {std::move(labels), std::move(resources), {"job"}, {}};
    update_nodes();
    return node;
  }

  void update_nodes() {
    std::vector<placement::candidate_node*> candidates;
    candidates.reserve(nodes.size());
    for (auto& node : nodes)
      candidates.push_back(&node);
    scheduler.set_nodes(candidates);
  }

  /// Returns the name of the reserved node, or else the pending reason.
  std::string place_child(const child_spec& spec,
                          const std::string* previous = nullptr) {
    auto required = scheduler.get_requirements(spec.options(), spec.name());
    auto selection = scheduler.select_node(spec.name(), *required, previous);
    if (selection.node == nullptr)
      return std::string{selection.pending_reason};
    ++selection.node->load;
    reservations.push_back(scheduler.reserve(*selection.node, required));
    return selection.node->name;
  }

  std::string place_children(const child_spec& spec, int count) {
    std::string result;
    while (count-- > 0)
      result += place_child(spec);
    return result;
  }

  std::deque<placement::candidate_node> nodes;
  placement::scheduler scheduler{"b"};
  std::vector<placement::reservation> reservations;
  child_spec job = child_of_type("x", "job");
};

} // namespace

TEST_CASE_METHOD(
  scheduler_fixture,
  "a child keeps its previous node or else gets the least loaded one") {
  add_node();
  add_node();
  auto& loaded_node = add_node();
  loaded_node.load = 2;
  CHECK(place_children(job, 2) == "ba");
  CHECK(place_child(job, &loaded_node.name) == "c");
  loaded_node.unavailable_reason = "is draining";
  update_nodes();
  CHECK(place_child(job, &loaded_node.name) == "b");
}

TEST_CASE_METHOD(scheduler_fixture,
                 "the pending reason lists the rejection reason of each node") {
  job.require("gpu");
  CHECK(place_child(job) == "no node fits: none is up");
  add_node();
  add_node();
  add_node().capabilities.child_types.clear();
  CHECK(place_child(job)
        == "no node fits: c does not know the type 'job'; b does not meet "
           "'gpu' (like 1 more)");
}

TEST_CASE_METHOD(scheduler_fixture,
                 "released resources can be reserved again") {
  add_node({}, {{"gpu", 3}});
  add_node();
  job.resource("gpu", 2).resource("tpu", 0);
  CHECK(place_child(job) == "a");
  CHECK(place_child(job)
        == "no node fits: b has no 'gpu'; a has too little 'gpu' free");
  CHECK(scheduler.release(reservations[0]));
  CHECK(place_child(job) == "a");
}

TEST_CASE_METHOD(
  scheduler_fixture,
  "the score compares spread and then preferences and then load") {
  add_node({{"zone", "1"}});
  add_node({{"zone", "1"}, {"ssd", "yes"}}).load = 9;
  add_node({{"zone", "2"}}).load = 20;
  add_node({{"ssd", "yes"}});
  job.spread("zone").prefer("ssd").max_per_node(2);
  CHECK(place_children(job, 8) == "bcbcaadd");
  CHECK_THAT(place_child(job),
             Catch::Contains("has reached max_per_node of 2"));
  CHECK(place_children(job.named("another"), 2) == "bc");
}

TEST_CASE_METHOD(scheduler_fixture,
                 "a custom ranking precedes the load and may throw") {
  scheduler = placement::scheduler{
    "b", [](std::string_view child, const node_offer& node) {
      if (node.name == "c")
        throw std::runtime_error{"ranking failed"};
      return child == "x" ? static_cast<double>(node.load) : NAN;
    }};
  add_node({}, {{"slots", 2}}).load = 1;
  add_node({}, {{"slots", 2}});
  add_node({}, {{"slots", 2}});
  CHECK(place_children(job.resource("slots", 1), 6) == "aabbcc");
}

TEST_CASE_METHOD(
  scheduler_fixture,
  "an explanation evaluates every node without the child's own reservation") {
  add_node({{"zone", "1"}}, {{"gpu", 2}});
  add_node({}, {{"gpu", 1}});
  add_node().unavailable_reason = "is down";
  job.resource("gpu", 2).prefer("ssd").spread("zone");
  REQUIRE(place_child(job) == "a");
  std::vector<std::string> lines;
  for (const auto& entry : scheduler.explain_placement(
         "x", *reservations[0].requirements, reservations[0]))
    lines.push_back(
      std::format("{}{} {}", entry.fits ? '+' : '-', entry.node, entry.reason));
  CHECK(lines
        == std::vector<std::string>{
          "+a has it, with a load of 1; zone '1' has 0 of the other replicas; "
          "it meets 0 of 1 preferences",
          "-b has too little 'gpu' free: 1 of 1, and it takes 2",
          "-c is down"});
  CHECK(nodes[0].reserved.at("gpu") == 2);
}

TEST_CASE("no node is oversubscribed and no child that fits is rejected") {
  check_property([] {
    scheduler_fixture cluster;
    for (int i = 0; i < 4; ++i)
      cluster.add_node({}, {{"cpu", generate_number<int64_t>(0, 6)},
                            {"gpu", generate_number<int64_t>(0, 2)}});
    for (int step = 0; step < 30; ++step) {
      if (!cluster.reservations.empty() && generate_number(0, 2) == 0)
        cluster.scheduler.release(cluster.reservations[generate_number<size_t>(
          0, cluster.reservations.size() - 1)]);
      auto spec = child_of_type("x", "job")
                    .resource("cpu", generate_number(0, 3))
                    .resource("gpu", generate_number(0, 1));
      auto can_reserve = [](placement::candidate_node& node,
                            const resource_map& amounts) {
        return std::ranges::all_of(amounts, [&node](const auto& entry) {
          return node.reserved[entry.first] + entry.second
                 <= node.capabilities.resources[entry.first];
        });
      };
      bool has_capacity = std::ranges::any_of(cluster.nodes, [&](auto& node) {
        return can_reserve(node, spec.options().resources);
      });
      RC_ASSERT((cluster.place_child(spec).size() == 1) == has_capacity);
      for (auto& node : cluster.nodes)
        RC_ASSERT(can_reserve(node, {{"cpu", 0}, {"gpu", 0}}));
    }
  });
}
