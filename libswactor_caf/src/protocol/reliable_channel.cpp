#include "protocol/reliable_channel.hpp"

#include "util/codec.hpp"
#include "util/error.hpp"

#include <algorithm>
#include <utility>

namespace swactor::protocol {

namespace {

/// Returns the time allowed for transferring `byte_count` bytes, so that bytes
/// that are only queued are not retransmitted.
duration get_transfer_time(size_t byte_count) {
  constexpr duration per_kibibyte = std::chrono::milliseconds{4};
  return per_kibibyte * static_cast<int64_t>(byte_count / 1024);
}

} // namespace

void reliable_channel::push(std::string chunk) {
  backlog_bytes_ += chunk.size();
  if (chunk.size() <= max_fragment_bytes) {
    unacknowledged_.push_back({std::move(chunk)});
    return;
  }
  for (size_t offset = 0; offset < chunk.size(); offset += max_fragment_bytes)
    unacknowledged_.push_back({chunk.substr(offset, max_fragment_bytes),
                               offset + max_fragment_bytes < chunk.size()});
}

void reliable_channel::buffer_fragment(const std::string& bytes) {
  if (received_fragments_.size() + bytes.size() > max_chunk_bytes) {
    received_fragments_ = std::string{};
    throw util::error_exception{errc::bad_message,
                                "a message exceeds the limit of {} MiB",
                                max_chunk_bytes >> 20};
  }
  received_fragments_ += bytes;
}

size_t reliable_channel::accept_frame(const frame& incoming, time_point now) {
  auto chunk_count = incoming.chunks.size();
  if (incoming.session != session_)
    return chunk_count;
  if (incoming.received_count > acknowledged_count_
      && incoming.received_count - acknowledged_count_
           <= unacknowledged_.size()) {
    for (; acknowledged_count_ < incoming.received_count;
         ++acknowledged_count_) {
      auto size = unacknowledged_.front().bytes.size();
      unacknowledged_.pop_front();
      backlog_bytes_ -= size;
      if (in_flight_count_ > 0) {
        --in_flight_count_;
        in_flight_bytes_ -= size;
      }
    }
    backoff_exponent_ = 0;
    retransmit_deadline_ =
      in_flight_count_ > 0
        ? now + retransmit_timeout_ + get_transfer_time(in_flight_bytes_)
        : never;
  }
  needs_ack_ = needs_ack_ || chunk_count > 0;
  if (incoming.first_sequence > received_count_
      || received_count_ - incoming.first_sequence >= chunk_count)
    return chunk_count;
  return std::exchange(received_count_, incoming.first_sequence + chunk_count)
         - incoming.first_sequence;
}

std::optional<std::string> reliable_channel::flush(time_point now) {
  if (now >= retransmit_deadline_) {
    auto exponent = backoff_exponent_;
    rewind();
    backoff_exponent_ = std::min(exponent + 1, 2U);
  }
  frame outgoing{
    session_, acknowledged_count_ + in_flight_count_, received_count_, {}};
  auto previous_bytes = in_flight_bytes_;
  for (; in_flight_count_ < unacknowledged_.size()
         && in_flight_bytes_ < window_bytes;
       ++in_flight_count_) {
    const auto& [bytes, is_continued] = unacknowledged_[in_flight_count_];
    if (is_continued)
      outgoing.continued_indexes.push_back(outgoing.chunks.size());
    outgoing.chunks.push_back(bytes);
    in_flight_bytes_ += bytes.size();
  }
  if (!std::exchange(needs_ack_, false) && outgoing.chunks.empty())
    return std::nullopt;
  if (in_flight_count_ > 0 && retransmit_deadline_ == never)
    retransmit_deadline_ = now + retransmit_timeout_ * (1 << backoff_exponent_);
  if (in_flight_count_ > 0)
    retransmit_deadline_ +=
      get_transfer_time(in_flight_bytes_ - previous_bytes);
  return util::encode(outgoing);
}

void reliable_channel::rewind() noexcept {
  in_flight_count_ = 0;
  in_flight_bytes_ = 0;
  backoff_exponent_ = 0;
  retransmit_deadline_ = never;
}

} // namespace swactor::protocol
