#include "coordination/raft/raft_log.hpp"

#include "coordination/raft/encoded_state.hpp"
#include "coordination/raft/stored_log.hpp"
#include "util/assert.hpp"
#include "util/codec.hpp"

namespace swactor::coordination::raft {

namespace {

/// The approximate size of an entry's record beyond its command.
constexpr size_t entry_record_overhead = 24;

/// The maximum entry bytes of one append, in units of `message_bytes`. A new
/// hard state waits for the append in progress, so this bounds an election's
/// delay.
constexpr size_t max_messages_per_append = 4;

} // namespace

raft_log::raft_log(context& ctx, std::vector<std::string> records) : ctx_(ctx) {
  auto stored = read_stored_log(std::move(records), ctx_.settings.cluster_name,
                                ctx_.self.name);
  if (stored.owner)
    ctx_.owner = std::move(*stored.owner);
  ctx_.cluster = ctx_.owner.cluster;
  ctx_.origins = std::move(stored.origins);
  hard_state_ = stored.term_and_vote;
  snapshot_ = std::move(stored.content.base);
  snapshot_state_ = std::move(stored.snapshot_state);
  for (auto& entry : stored.content.entries) {
    entries_.push_back(std::move(entry));
    if (!entries_.back()->voters.empty())
      voter_change_indexes_.push_back(get_last_index());
  }
  commit_index_ = snapshot_->index;
  appended_bytes_ = stored.appended_bytes;
  appended_count_ = entries_.size();
  durable_ = submitted_ = {hard_state_, get_last_index()};
}

log_prefix raft_log::get_prefix(log_index last_index) const {
  return {snapshot_,
          {entries_.begin(),
           entries_.begin() + ptrdiff_t(last_index - snapshot_->index)}};
}

const voter_list& raft_log::get_voters_at(log_index index) const {
  auto next_change = std::ranges::upper_bound(voter_change_indexes_, index);
  return next_change == voter_change_indexes_.begin()
           ? snapshot_->voters
           : get_entry(*std::prev(next_change)).voters;
}

bool raft_log::exceeds_compaction_threshold(size_t factor) const {
  return appended_bytes_ / factor
           > std::max(ctx_.settings.compaction_bytes, snapshot_->state.size())
         || appended_count_ / factor > ctx_.settings.compaction_entries;
}

void raft_log::set_hard_state(hard_state state) {
  SWACTOR_ASSERT(state.term >= hard_state_.term);
  hard_state_ = state;
}

void raft_log::commit_to(log_index index) {
  SWACTOR_ASSERT(commit_index_ <= index && index <= get_last_index());
  commit_index_ = index;
}

void raft_log::put_entry(log_index index, log_entry entry) {
  SWACTOR_ASSERT(commit_index_ < index && index <= get_last_index() + 1);
  entries_.resize(index - snapshot_->index - 1);
  std::erase_if(voter_change_indexes_,
                [index](auto change_index) { return change_index >= index; });
  mark_dirty_after(index - 1);
  if (!entry.voters.empty())
    voter_change_indexes_.push_back(index);
  appended_bytes_ += entry.command.size() + entry_record_overhead;
  ++appended_count_;
  entries_.push_back(std::make_shared<log_entry>(std::move(entry)));
}

void raft_log::start_compaction(log_index index) {
  SWACTOR_ASSERT(index <= commit_index_ && index <= durable_.last_index);
  if (std::exchange(is_merging_, true))
    return;
  appended_bytes_ = appended_count_ = 0;
  auto result = std::make_shared<std::pair<snapshot, replicated_state>>(
    snapshot{index, get_term_at(index), get_voters_at(index), {}},
    replicated_state{});
  ctx_.run_in_background(
    [result, prefix = get_prefix(index)] {
      merged_state state{prefix};
      result->first.state = state.encode_state();
      result->second = std::move(state.get_decoded_state());
    },
    [this, result, index, old_snapshot = std::weak_ptr{snapshot_}] {
      is_merging_ = false;
      // A snapshot from the leader, installed during the merge, supersedes it.
      if (old_snapshot.owner_before(snapshot_)
          || snapshot_.owner_before(old_snapshot))
        return ctx_.destroy_in_background(std::move(*result));
      std::erase_if(voter_change_indexes_, [index](auto change_index) {
        return change_index <= index;
      });
      replace_snapshot(std::move(result->first), std::move(result->second),
                       index - snapshot_->index);
      needs_file_compaction_ = true;
    });
}

void raft_log::install_snapshot(snapshot base, replicated_state decoded,
                                log_index match_index) {
  SWACTOR_ASSERT(base.index > commit_index_);
  reset_to_snapshot(std::move(base), std::move(decoded), match_index);
}

void raft_log::start_cluster(snapshot base, replicated_state decoded) {
  hard_state_ = {base.term, {}};
  reset_to_snapshot(std::move(base), std::move(decoded), 0);
}

void raft_log::leave_cluster() {
  reset_to_snapshot({}, {}, 0);
  hard_state_ = durable_.state = submitted_.state = {};
  needs_backup_ = true;
}

void raft_log::reset_to_snapshot(snapshot base, replicated_state decoded,
                                 log_index match_index) {
  commit_index_ = base.index;
  replace_snapshot(std::move(base), std::move(decoded), entries_.size());
  voter_change_indexes_.clear();
  mark_dirty_after(match_index);
  appended_bytes_ = appended_count_ = 0;
  request_rewrite();
}

void raft_log::replace_snapshot(snapshot base, replicated_state decoded,
                                size_t dropped_count) {
  auto dropped = get_prefix(snapshot_->index + dropped_count);
  entries_.erase(entries_.begin(), entries_.begin() + ptrdiff_t(dropped_count));
  snapshot_ = std::make_shared<snapshot>(std::move(base));
  snapshot_state_ = std::move(decoded);
  if (dropped_count > 0 || !dropped.base->state.empty())
    ctx_.destroy_in_background(std::move(dropped));
}

void raft_log::mark_dirty_after(log_index index) {
  durable_.last_index = std::min(durable_.last_index, index);
  submitted_.last_index = std::min(submitted_.last_index, index);
}

bool raft_log::is_dirty() const {
  return needs_rewrite_ || submitted_.state != hard_state_
         || submitted_.last_index != get_last_index();
}

void raft_log::flush() {
  if (is_writing_ || !(is_dirty() || needs_file_compaction_))
    return;
  is_writing_ = true;
  if (!needs_rewrite_ && !needs_file_compaction_)
    return ctx_.io.persist(make_append());
  // A compaction holds only what earlier writes have made durable.
  auto is_compaction = !std::exchange(needs_rewrite_, false);
  if (!is_compaction)
    submitted_ = {hard_state_, get_last_index()};
  auto change = make_log_replacement(
    ctx_.owner, ctx_.owner.cluster ? ctx_.origins : std::vector<cluster_id>{},
    submitted_.state, get_prefix(submitted_.last_index));
  change.is_compaction = is_compaction;
  change.keeps_backup = std::exchange(needs_backup_, false);
  needs_file_compaction_ = false;
  ctx_.io.persist(std::move(change));
}

disk_write raft_log::make_append() {
  disk_write change{.first_index = submitted_.last_index + 1};
  // The hard state comes first, so that no entry is on disk without its term.
  if (std::exchange(submitted_.state, hard_state_) != hard_state_)
    change.leading_records.push_back(util::encode(record{hard_state_}));
  auto max_size = max_messages_per_append * ctx_.settings.message_bytes;
  for (size_t size = 0;
       submitted_.last_index < get_last_index() && size < max_size;) {
    change.entries.push_back(
      entries_.at(submitted_.last_index++ - snapshot_->index));
    size += change.entries.back()->command.size() + entry_record_overhead;
  }
  return change;
}

void raft_log::on_persisted() {
  is_writing_ = false;
  durable_ = submitted_;
}

} // namespace swactor::coordination::raft
