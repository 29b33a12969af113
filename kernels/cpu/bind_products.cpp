// Linear and GatedLinear. A task is a few rows of one matrix, or of a gate and its up matrix. Every
// output is summed in one order by one thread, whichever that is.
#include <algorithm>
#include <utility>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/plan.h"
#include "kernels/cpu/weight.h"

namespace gannet::cpu {
namespace {

// A gemm task's sums stay in the second-level cache up to this many tokens.
constexpr int max_task_tokens = 576;
// Below this many, unpacking the weights is much of a task's work.
constexpr int min_task_tokens = 48;

// The products of one input.
class Products {
 public:
  Products(Machine& machine, const View& input, const std::optional<Norm>& norm)
      : machine_(machine),
        kernels_(machine.kernels),
        input_(resolve(input)),
        columns_(input.width),
        tokens_(input.rows),
        tiling_(kernels_, tokens_, tokens_),
        padded_tokens_(round_up(tokens_, tiling_.tokens)),
        norm_(resolve(norm)) {}

  // `gate` may be null.
  void add(const Weight* weight, const Weight* gate, Epilogue epilogue) {
    epilogue.scale = weight->scale();
    if (gate != nullptr) epilogue.gate_scale = gate->scale();
    products_.push_back({factor(weight), factor(gate), epilogue});
  }

  static void add_passes(CpuPlan& plan, const std::shared_ptr<Products>& self) {
    self->lay_out();
    if (self->tiling_.is_gemv) {
      plan.add_pass("gemv", [self](const Step& step) { self->run_gemv(step); });
    } else {
      plan.add_pass("prepare_input", [self](const Step& step) { self->prepare_inputs(step); });
      plan.add_pass("gemm", [self](const Step& step) { self->run_gemm(step); });
    }
  }

 private:
  // The input in one form, at `offset` of the prepared input. Matrices of like formats share one.
  struct Input {
    InputForm form;
    size_t offset = 0;
  };
  struct Factor {
    const CpuWeight* weight = nullptr;
    Input input;
  };
  struct Product {
    Factor main, gate;
    Epilogue epilogue;
    int first_task = 0;
  };
  struct alignas(64) Stamp {
    uint64_t run = 0;
  };

  Factor factor(const Weight* matrix) {
    if (matrix == nullptr) return {};
    const auto* weight = static_cast<const CpuWeight*>(matrix);
    strip_bytes_ = std::max(strip_bytes_, weight->scratch_bytes());
    const InputForm& form = tiling_.form(weight->kernels);
    const auto found = std::ranges::find(inputs_, form, &Input::form);
    if (found != inputs_.end()) return {weight, *found};
    inputs_.push_back({form, prepared_bytes_});
    const size_t slabs = size_t(divide_up(columns_, form.slab_columns)) * padded_tokens_;
    prepared_bytes_ += round_up<size_t>(slabs * form.slab_bytes, 64);
    return {weight, inputs_.back()};
  }

  // Also gives each product its first.
  int number_row_tasks(int task_tiles) {
    int tasks = 0;
    for (Product& product : products_) {
      product.first_task = tasks;
      tasks += divide_up(product.main.weight->rows, task_tiles * tiling_.rows);
    }
    return tasks;
  }

  // The count that ends soonest, if a task also takes a tile's time to fetch its input.
  int choose_task_tiles() {
    const auto time = [&](int tiles) {
      return divide_up(number_row_tasks(tiles), machine_.pool.size()) * (tiles + 1);
    };
    const int most = tiling_.is_gemv ? 1 : kernels_.task_tiles;
    int best = 1;
    for (int tiles = 2; tiles <= most; ++tiles) best = time(tiles) < time(best) ? tiles : best;
    return best;
  }

  // A thread's scratch holds the gate's sums, the main sums, strips, and gemv's prepared input.
  void lay_out() {
    task_tiles_ = choose_task_tiles();
    row_tasks_ = number_row_tasks(task_tiles_);
    // Tokens are split too if the rows alone would leave threads idle at the end. On matrix
    // units, where decoding the weights again costs more, only if they would be idle throughout.
    const int threads = machine_.pool.size();
    const int wanted = threads == 1 || kernels_.task_tiles > 1 ? threads / row_tasks_
                                                               : divide_up(8 * threads, row_tasks_);
    const int parts =
        std::max(divide_up(tokens_, max_task_tokens), std::min(wanted, tokens_ / min_task_tokens));
    task_tokens_ = round_up(divide_up(tokens_, parts), tiling_.tokens);
    sums_floats_ = round_up<size_t>(size_t(task_tokens_) * task_tiles_ * tiling_.rows, 16);
    strips_at_ = 2 * sums_floats_ * sizeof(float);
    prepared_at_ = strips_at_ + round_up<size_t>(task_tiles_ * strip_bytes_, 64);
    machine_.reserve_own(prepared_at_ + (tiling_.is_gemv ? prepared_bytes_ : 0));
    if (!tiling_.is_gemv) machine_.shared.reserve(prepared_bytes_);
    stamps_.resize(machine_.pool.size());
  }

  PreparedInput prepared(std::byte* area, const Input& input, int first_token, int tokens) const {
    const size_t bytes = input.form.slab_bytes;
    return {area + input.offset + first_token * bytes, std::min(tokens, tokens_ - first_token),
            padded_tokens_ * bytes, tiling_.is_gemv};
  }

  void prepare_input(std::byte* area, int first_token) const {
    for (const Input& input : inputs_) {
      kernels_.prepare_input(input_.from(first_token, 0), columns_, norm_, input.form,
                             prepared(area, input, first_token, tiling_.tokens), tiling_.tokens);
    }
  }

  void multiply(int row_task, int first_token, std::byte* area, const Scratch& own) const {
    const Product* product = &products_.back();
    while (product->first_task > row_task) --product;
    const int row = (row_task - product->first_task) * task_tiles_ * tiling_.rows;
    const int rows = std::min(task_tiles_ * tiling_.rows, product->main.weight->rows - row);
    const auto run = [&](const Factor& factor, float* sums, const Epilogue& epilogue) {
      factor.weight->multiply(0, row, divide_up(rows, tiling_.rows),
                              prepared(area, factor.input, first_token, task_tokens_), sums,
                              epilogue, own.bytes() + strips_at_);
    };
    Epilogue epilogue = product->epilogue;
    epilogue.output = epilogue.output.from(first_token, row);
    epilogue.residual = epilogue.residual.from(first_token, row);
    epilogue.width = rows;
    if (epilogue.bias != nullptr) epilogue.bias += row;
    if (product->gate.weight != nullptr) {
      epilogue.gate = {own.floats(), size_t(tiling_.rows)};
      run(product->gate, epilogue.gate.data, {});
    }
    run(product->main, own.floats() + sums_floats_, epilogue);
  }

  // Each thread prepares the few tokens for itself, which is quicker than waiting for another to.
  void run_gemv(const Step& step) {
    ++runs_;
    machine_.pool.for_each(row_tasks_, step.cancel, [this](int task, int thread) {
      const Scratch& own = machine_.own[thread];
      std::byte* area = own.bytes() + prepared_at_;
      if (std::exchange(stamps_[thread].run, runs_) != runs_) {
        for (int token = 0; token < tokens_; token += tiling_.tokens) prepare_input(area, token);
      }
      multiply(task, 0, area, own);
    });
  }

  void prepare_inputs(const Step& step) const {
    const int tile = tiling_.tokens;
    machine_.pool.for_each(padded_tokens_ / tile, step.cancel, [&](int task, int /*thread*/) {
      prepare_input(machine_.shared.bytes(), task * tile);
    });
  }

  void run_gemm(const Step& step) const {
    const int tasks = row_tasks_ * divide_up(tokens_, task_tokens_);
    machine_.pool.for_each(tasks, step.cancel, [this](int task, int thread) {
      multiply(task % row_tasks_, task / row_tasks_ * task_tokens_, machine_.shared.bytes(),
               machine_.own[thread]);
    });
  }

  Machine& machine_;
  const Kernels& kernels_;
  Rows input_;
  int columns_;
  int tokens_;
  Tiling tiling_;
  int padded_tokens_;
  NormWeights norm_;
  std::vector<Input> inputs_;
  std::vector<Product> products_;
  int task_tiles_ = 1;
  int row_tasks_ = 0;
  int task_tokens_ = 0;
  size_t prepared_bytes_ = 0;
  size_t strip_bytes_ = 0;
  size_t sums_floats_ = 0;
  size_t strips_at_ = 0;
  size_t prepared_at_ = 0;
  uint64_t runs_ = 0;
  std::vector<Stamp> stamps_;  // The last run for which each thread has prepared the input.
};

}  // namespace

void bind(CpuPlan& plan, const Linear& command) {
  const auto products = std::make_shared<Products>(plan.machine(), command.input, command.norm);
  for (const Linear::Product& product : command.products) {
    products->add(product.weight, nullptr,
                  {.output = resolve(product.output),
                   .bias = floats_of(product.bias.buffer),
                   .residual = resolve(product.residual)});
  }
  Products::add_passes(plan, products);
}

void bind(CpuPlan& plan, const GatedLinear& command) {
  const auto products = std::make_shared<Products>(plan.machine(), command.input, command.norm);
  products->add(command.up, command.gate,
                {.output = resolve(command.output), .activation = command.activation});
  Products::add_passes(plan, products);
}

}  // namespace gannet::cpu
