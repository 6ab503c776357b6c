#pragma once

#include "caf_compat/core.hpp"

#include <list>
#include <mutex>
#include <unordered_map>

namespace swactor::runtime {

/// Tracks the requests that refs have sent to remote instances, since CAF lets
/// a request to a lost node run into its timeout. Each sender gets one reply
/// proxy, which the remote side sees as the sender for as long as the real one
/// lives. A request and a reply each take constant time. Thread-safe.
class request_tracker : public std::enable_shared_from_this<request_tracker> {
public:
  struct open_request {
    /// Identifies the sender.
    const caf::actor_control_block* sender;
    caf::message_id response_id;
  };

  /// The open requests of one ref, oldest first. Only the tracker accesses it.
  using request_list = std::list<open_request>;

  /// Beyond this many in one list, the oldest request is left to its timeout,
  /// so that those that a live instance never answers do not accumulate.
  static constexpr size_t max_open_requests = size_t{1} << 18;

  explicit request_tracker(caf::actor_system& system) : system_(system) {}

  /// Replaces the sender of `element`, which must have one, by its reply proxy.
  /// A request stays in `requests` until it is answered or its sender exits.
  /// @param owner Owns `requests`, and is kept alive while the request is open.
  void track_message(caf::mailbox_element& element, request_list& requests,
                     const caf::weak_actor_ptr& owner);

  /// Answers all of `requests` with `reason`.
  void fail_requests(request_list& requests, const caf::error& reason);

  /// Ends all reply proxies with `reason`, and tracks nothing from now on.
  void close(const caf::error& reason);

private:
  using handle = caf_compat::handle;

  struct request_position {
    request_list* requests;
    request_list::iterator iterator;
    handle owner;
  };

  struct sender_state {
    handle sender;
    handle reply_proxy;
    /// Keyed by request id.
    std::unordered_map<uint64_t, request_position> positions;
  };

  handle make_reply_proxy(const handle& sender);
  void remove_sender(const caf::actor_control_block* sender,
                     const caf::error& reason);

  /// Requires the lock. Returns the request's owner, or null if the request is
  /// not open. The caller releases the owner after the lock.
  handle remove_request(open_request request);

  caf::actor_system& system_;
  std::mutex mutex_;
  std::unordered_map<const caf::actor_control_block*, sender_state> senders_;
  bool is_closed_ = false;
};

} // namespace swactor::runtime
