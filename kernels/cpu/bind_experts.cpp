// ExpertLinear. One token's task is a strip of one expert. The slots of more tokens are sorted by
// expert and prepared in that order, and a task is a strip or a tile of one expert by all its
// slots.
#include <algorithm>
#include <utility>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/plan.h"
#include "kernels/cpu/weight.h"

namespace gannet::cpu {
namespace {

class ExpertProducts {
 public:
  ExpertProducts(Machine& machine, const ExpertLinear& command)
      : machine_(machine),
        kernels_(machine.kernels),
        command_(command),
        weight_(static_cast<const CpuWeight&>(*command.weight)),
        tokens_(command.input.rows),
        slots_(command.slots()),
        tiling_(kernels_, tokens_, tokens_ * slots_ / weight_.count),
        form_(tiling_.form(weight_.kernels)),
        row_tasks_(divide_up(weight_.rows, tiling_.rows)),
        places_(tokens_ == 1 ? 1
                             : tokens_ * slots_ +
                                   std::min(weight_.count, tokens_ * slots_) * tiling_.tokens),
        sums_floats_(size_t(round_up(tokens_, tiling_.tokens)) * tiling_.rows),
        entries_(places_),
        runs_(weight_.count),
        stamps_(machine.pool.size()) {
    // A thread's scratch holds the gate's sums, the main sums, strips, and inputs.
    strips_at_ = round_up<size_t>(2 * sums_floats_ * sizeof(float), 64);
    inputs_at_ = strips_at_ + round_up<size_t>(weight_.scratch_bytes(), 64);
    const size_t prepared_bytes = slab_stride() * divide_up(weight_.columns, form_.slab_columns);
    const size_t gathered_bytes = sizeof(float) * tiling_.tokens * weight_.columns;
    machine.reserve_own(inputs_at_ + (tokens_ == 1 ? prepared_bytes : gathered_bytes));
    if (tokens_ > 1) machine.shared.reserve(prepared_bytes);
    tiles_.reserve(places_);
    used_.reserve(weight_.count);
  }

  bool is_gemv() const { return tiling_.is_gemv; }

  // Each thread prepares an input for itself when it first needs it.
  void run_one(const Step& step) {
    steps_ += slots_;
    machine_.pool.for_each(slots_ * row_tasks_, step.cancel, [this](int task, int thread) {
      const Scratch& own = machine_.own[thread];
      const int slot = task / row_tasks_, row = task % row_tasks_ * tiling_.rows;
      const PreparedInput input{own.bytes() + inputs_at_, 1, slab_stride(), true};
      const uint64_t stamp = steps_ + (command_.shares_input() ? 0 : slot);
      if (std::exchange(stamps_[thread].input, stamp) != stamp) {
        kernels_.prepare_input({input_of(slot), 0}, weight_.columns, {}, form_, input, 1);
      }
      multiply(expert_of(slot), row, input, {output_of(slot) + row, 0}, own);
    });
  }

  void prepare_inputs(const Step& step) {
    sort();
    machine_.pool.for_each(int(tiles_.size()), step.cancel, [this](int task, int thread) {
      const Run tile = tiles_[task];
      const Rows gathered{machine_.own[thread].floats() + inputs_at_ / sizeof(float),
                          size_t(weight_.columns)};
      for (int i = 0; i < tile.count; ++i) {
        std::copy_n(input_of(entries_[tile.first + i]), weight_.columns, gathered[i]);
      }
      kernels_.prepare_input(gathered, weight_.columns, {}, form_, prepared(tile), tiling_.tokens);
    });
  }

  void run_sorted(const Step& step) const {
    machine_.pool.for_each(
        int(used_.size()) * row_tasks_, step.cancel, [this](int task, int thread) {
          const Scratch& own = machine_.own[thread];
          const int expert = used_[task / row_tasks_], row = task % row_tasks_ * tiling_.rows;
          const Run run = runs_[expert];
          const Rows results{own.floats() + sums_floats_,
                             size_t(tiling_.rows)};  // Over their sums.
          multiply(expert, row, prepared(run), results, own);
          for (int i = 0; i < run.count; ++i) {
            std::copy_n(results[i], std::min(tiling_.rows, weight_.rows - row),
                        output_of(entries_[run.first + i]) + row);
          }
        });
  }

 private:
  // Some places of the sorted order. An entry is token * slots + slot.
  struct Run {
    int first = 0;
    int count = 0;
  };
  struct alignas(64) Stamp {
    uint64_t input = 0;  // That a thread has prepared.
  };

  int expert_of(int entry) const {
    const int slot = entry % slots_;
    return command_.experts ? int(resolve(command_.experts)[entry / slots_][slot]) : slot;
  }
  float* input_of(int entry) const {
    const int slot = command_.shares_input() ? 0 : entry % slots_;
    return resolve(command_.input).from(entry / slots_, slot * weight_.columns).data;
  }
  float* output_of(int entry) const {
    return resolve(command_.output).from(entry / slots_, entry % slots_ * weight_.rows).data;
  }

  size_t slab_stride() const { return size_t(places_) * form_.slab_bytes; }
  PreparedInput prepared(Run run) const {
    return {machine_.shared.bytes() + size_t(run.first) * form_.slab_bytes, run.count,
            slab_stride(), tiling_.is_gemv};
  }

  // Each expert's run starts a tile of its own.
  void sort() {
    std::ranges::fill(runs_, Run{});
    for (int entry = 0; entry < tokens_ * slots_; ++entry) ++runs_[expert_of(entry)].count;
    tiles_.clear();
    used_.clear();
    const int tile = tiling_.tokens;
    for (int expert = 0, place = 0; expert < weight_.count; ++expert) {
      const int count = std::exchange(runs_[expert], {place, 0}).count;
      if (count > 0) used_.push_back(expert);
      for (int done = 0; done < count; done += tile, place += tile) {
        tiles_.push_back({place, std::min(tile, count - done)});
      }
    }
    for (int entry = 0; entry < tokens_ * slots_; ++entry) {
      Run& run = runs_[expert_of(entry)];
      entries_[run.first + run.count++] = entry;
    }
  }

  void multiply(int expert, int row, const PreparedInput& input, Rows output,
                const Scratch& own) const {
    const auto run = [&](const Weight& stack, float* sums, const Epilogue& epilogue) {
      static_cast<const CpuWeight&>(stack).multiply(expert, row, 1, input, sums, epilogue,
                                                    own.bytes() + strips_at_);
    };
    Epilogue epilogue{.output = output,
                      .width = std::min(tiling_.rows, weight_.rows - row),
                      .activation = command_.activation,
                      .scale = weight_.scale(expert)};
    if (command_.gate != nullptr) {
      epilogue.gate = {own.floats(), size_t(tiling_.rows)};
      epilogue.gate_scale = command_.gate->scale(expert);
      run(*command_.gate, own.floats(), {});
    }
    run(weight_, own.floats() + sums_floats_, epilogue);
  }

  Machine& machine_;
  const Kernels& kernels_;
  const ExpertLinear command_;
  const CpuWeight& weight_;
  const int tokens_;
  const int slots_;
  const Tiling tiling_;
  const InputForm& form_;
  const int row_tasks_;
  const int places_;
  const size_t sums_floats_;
  size_t strips_at_ = 0;
  size_t inputs_at_ = 0;
  std::vector<int> entries_;  // By place.
  std::vector<Run> runs_;     // By expert.
  std::vector<Run> tiles_;
  std::vector<int> used_;
  uint64_t steps_ = 0;  // Times the slots.
  std::vector<Stamp> stamps_;
};

}  // namespace

void bind(CpuPlan& plan, const ExpertLinear& command) {
  const auto products = std::make_shared<ExpertProducts>(plan.machine(), command);
  if (command.input.rows == 1) {
    plan.add_pass("gemv", [products](const Step& step) { products->run_one(step); });
  } else {
    plan.add_pass("prepare_input",
                  [products](const Step& step) { products->prepare_inputs(step); });
    plan.add_pass(products->is_gemv() ? "gemv" : "gemm",
                  [products](const Step& step) { products->run_sorted(step); });
  }
}

}  // namespace gannet::cpu
