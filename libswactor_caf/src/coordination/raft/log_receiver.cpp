#include "coordination/raft/log_receiver.hpp"

#include "coordination/raft/encoded_state.hpp"
#include "util/error.hpp"

namespace swactor::coordination::raft {

void log_receiver::append_entries(const voter_id& leader,
                                  append_request& request) {
  match_index_ = std::max(match_index_, log_.get_commit_index());
  auto index = request.prev_log_index;
  if (index > log_.get_last_index())
    return send_reply(leader, request.sequence, log_.get_last_index() + 1);
  if (has_entry(index, request.prev_log_term)) {
    for (auto& entry : request.entries) {
      ++index;
      if (!has_entry(index, entry.term))
        log_.put_entry(index, std::move(entry));
    }
    match_index_ = std::max(match_index_, index);
    if (auto commit_index = std::min(request.commit_index, match_index_);
        commit_index > log_.get_commit_index())
      log_.commit_to(commit_index);
  }
  send_reply(leader, request.sequence, match_index_ + 1);
}

void log_receiver::append_snapshot_chunk(const voter_id& leader,
                                         snapshot_request& request) {
  match_index_ = std::max(match_index_, log_.get_commit_index());
  auto& chunk = request.chunk;
  if (has_entry(chunk.index, chunk.term)) {
    match_index_ = std::max(match_index_, chunk.index);
    discard_incoming_snapshot();
  } else {
    auto bytes = std::exchange(chunk.state, {});
    if (!incoming_ || chunk.index > incoming_->header.index) {
      discard_incoming_snapshot();
      incoming_ = std::make_shared<incoming_snapshot>(chunk);
    }
    if (chunk.index == incoming_->header.index && !incoming_->is_complete
        && request.offset == incoming_->byte_count) {
      incoming_->byte_count += bytes.size();
      incoming_->chunks.push_back(std::move(bytes));
      if (request.is_last)
        start_snapshot_installation();
    }
  }
  send_reply(leader, request.sequence, match_index_ + 1);
}

void log_receiver::on_term_changed() {
  match_index_ = 0;
  discard_incoming_snapshot();
}

void log_receiver::discard_incoming_snapshot() {
  if (auto discarded = std::exchange(incoming_, {}))
    ctx_.destroy_in_background(std::move(discarded->chunks));
}

void log_receiver::start_snapshot_installation() {
  struct decode_job {
    incoming_snapshot received;
    /// Empty if the snapshot's state is malformed.
    std::optional<replicated_state> decoded{};
  };
  auto job = std::make_shared<decode_job>(
    incoming_snapshot{incoming_->header, std::exchange(incoming_->chunks, {}),
                      incoming_->byte_count});
  incoming_->is_complete = true;
  ctx_.run_in_background(
    [job] {
      auto& state = job->received.header.state;
      state.reserve(job->received.byte_count);
      for (auto& chunk : job->received.chunks)
        state += std::exchange(chunk, {});
      try {
        job->decoded = read_replicated_state(state);
      } catch (const util::error_exception&) {
        job->decoded.reset();
      }
    },
    // `incoming` also expires with this object, so it guards `this`.
    [this, &ctx = ctx_, job, incoming = std::weak_ptr{incoming_}] {
      auto& received = job->received.header;
      if (!incoming.expired()) {
        incoming_.reset();
        if (auto index = received.index;
            job->decoded && !has_entry(index, received.term)) {
          log_.install_snapshot(std::move(received), std::move(*job->decoded),
                                match_index_);
          match_index_ = index;
          return;
        }
      }
      ctx.destroy_in_background(std::move(received));
    });
}

bool log_receiver::has_entry(log_index index, term_number term) const {
  return index <= match_index_
         || (index <= log_.get_last_index() && log_.get_term_at(index) == term);
}

/// The reply does not wait for the disk. As a heartbeat response it only states
/// that this node has voted in no later term, which a crash cannot change.
void log_receiver::send_reply(const voter_id& leader, uint64_t sequence,
                              log_index next_index) {
  auto durable_index = log_.is_hard_state_durable()
                         ? std::min(match_index_, log_.get_durable_index())
                         : 0;
  ctx_.send_to_voter(
    leader, append_reply{log_.get_term(), sequence, next_index, durable_index,
                         incoming_ ? incoming_->header.index : 0,
                         incoming_ ? incoming_->byte_count : 0});
}

} // namespace swactor::coordination::raft
