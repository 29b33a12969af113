// The search alternates two exact steps. Given a line, value = scale * level + offset, each value
// has a nearest level. Given those levels, least squares gives the best line. That has many local
// minima, so it starts from many lines, which differ in how much of a group's range they clip.
//
// Each lane of a vector has a block of its own.
#include "kernels/cpu/simd/scale_search.h"

#include "kernels/cpu/simd/vector.h"
#include "kernels/formats/codebooks.h"

namespace gannet::cpu::GANNET_ISA {
namespace {

constexpr int most_groups = 16, most_group_size = 32;

// On SmolLM2's weights, twice as much of any of these would lower the squared error by about 1%.
constexpr int end_starts = 4;  // For each end of a group that has an offset.
constexpr int peak_starts = 8;
constexpr int polishes = 2;
constexpr int factor_reach = 1;

Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
Floats clamped(Floats x, float least, float most) {
  return lesser(larger(x, splat(least)), splat(most));
}
Floats farther_from_zero(Floats a, Floats b) { return magnitude(a) > magnitude(b) ? a : b; }
Floats rounded(Floats x) { return (x + rounding_shift) - rounding_shift; }
Words whole_part(Floats x) { return Words(__builtin_convertvector(x, Ints)); }
Floats ratio_or_zero(Floats a, Floats b) { return magnitude(b) > 1e-30f ? a / b : Floats{}; }

Floats as_stored(Floats x) { return widen(narrow(x)); }
constexpr float between(float from, float to, float share) { return from + (to - from) * share; }

// The nearest IQ4 level to each half step from -128: the borders between levels lie on those.
struct Iq4Table {
  static constexpr int size = 512;
  uint32_t codes[size]{};
  float levels[size]{};

  constexpr Iq4Table() {
    for (int i = 0, code = 0; i < size; ++i) {
      if (code < 15 && i - size / 2 >= iq4_levels[code] + iq4_levels[code + 1]) ++code;
      codes[i] = code;
      levels[i] = iq4_levels[code];
    }
  }
  static Words places(Floats x) { return whole_part(clamped(x + x + size / 2.0f, 0, size - 1)); }
};
constexpr Iq4Table iq4_table;

struct Line {
  Floats scale{}, offset{};
};

// Over a group, each term weighed by its importance.
struct Sums {
  Floats level{}, level_squared{}, level_by_value{};
};

// The best line so far in each lane, and the levels that go with it.
struct Best {
  Line line;
  Sums sums;
  Floats error = splat(__builtin_inff());

  void offer(const Line& other, const Sums& its_sums, Floats its_error) {
    const Ints wins = its_error < error;
    const auto take = [&](Floats& own, Floats theirs) { own = wins ? theirs : own; };
    take(line.scale, other.scale);
    take(line.offset, other.offset);
    take(sums.level, its_sums.level);
    take(sums.level_squared, its_sums.level_squared);
    take(sums.level_by_value, its_sums.level_by_value);
    take(error, its_error);
  }
};

// Values that share a line.
class Group {
 public:
  // Each lane's values start `first` floats past its own pointer, and so do their weights.
  void load(const Grid& grid, const std::byte* const* values, const std::byte* const* weights,
            int first) {
    grid_ = grid;
    least_level_ = grid.has_offset ? 0 : float(-grid.levels) / 2;
    most_level_ = least_level_ + float(grid.levels - 1);
    for (int i = 0; i < grid.group_size; i += 4) {
      const size_t offset = (first + i) * sizeof(float);
      transpose_quads(values, offset, reinterpret_cast<std::byte*>(values_ + i));
      transpose_quads(weights, offset, reinterpret_cast<std::byte*>(weights_ + i));
    }
    // Beside a far greater weight, the others' errors would be lost in the rounding of the sums.
    Floats least_weight{};
    for (int i = 0; i < grid.group_size; ++i)
      least_weight = larger(least_weight, weights_[i] * 1e-4f);
    total_weight_ = total_value_ = Floats{};
    for (int i = 0; i < grid.group_size; ++i) {
      weights_[i] = larger(weights_[i], least_weight);
      total_weight_ += weights_[i];
      total_value_ += weights_[i] * values_[i];
    }
  }

  Floats total_weight() const { return total_weight_; }
  Floats total_value() const { return total_value_; }

  Line best_line() const {
    Best best;
    grid_.has_offset ? start_from_ends(best) : start_from_peak(best);
    for (int i = 0; i < polishes; ++i) improve(best.line, best);
    return best.line;
  }

  Sums sums_for(const Line& line) const {
    if (!grid_.has_iq4_levels) return add_up(line, [&](Floats x) { return nearest_level(x); });
    return add_up(line,
                  [](Floats x) { return Floats(gather(iq4_table.levels, Iq4Table::places(x))); });
  }

  // Less the sum of the values' squares, which is the same for every line.
  Floats error(const Line& line, const Sums& sums) const {
    const auto [scale, offset] = line;
    return scale * (scale * sums.level_squared + 2 * (offset * sums.level - sums.level_by_value)) +
           offset * (offset * total_weight_ - 2 * total_value_);
  }

  // For the first `count` lanes, from place `first` of each one's block.
  void write_codes(const Line& line, FittedBlock* blocks, int count, int first) const {
    const Floats inverse = ratio_or_zero(splat(1.0f), line.scale);
    for (int i = 0; i < grid_.group_size; i += 4) {
      Words four{};
      for (int j = 0; j < 4; ++j) {
        const Floats x = (values_[i + j] - line.offset) * inverse;
        const Words codes = grid_.has_iq4_levels ? gather(iq4_table.codes, Iq4Table::places(x))
                                                 : whole_part(nearest_level(x) - least_level_);
        four |= codes << 8 * j;
      }
      for (int lane = 0; lane < count; ++lane)
        store<uint32_t>(&blocks[lane].codes[first + i], four[lane]);
    }
  }

 private:
  Floats nearest_level(Floats x) const { return rounded(clamped(x, least_level_, most_level_)); }

  template <typename Nearest>
  Sums add_up(const Line& line, Nearest nearest) const {
    const Floats inverse = ratio_or_zero(splat(1.0f), line.scale);
    Sums sums;
    for (int i = 0; i < grid_.group_size; ++i) {
      const Floats level = nearest((values_[i] - line.offset) * inverse);
      const Floats weighed = weights_[i] * level;
      sums.level += weighed;
      sums.level_squared += weighed * level;
      sums.level_by_value += weighed * values_[i];
    }
    return sums;
  }

  Line least_squares(const Sums& sums) const {
    const Line through_zero{ratio_or_zero(sums.level_by_value, sums.level_squared)};
    if (!grid_.has_offset) return through_zero;
    const Floats mean_level = sums.level / total_weight_;
    const Floats spread = sums.level_squared - mean_level * sums.level;
    // If all the levels are one, rounding may leave a little spread.
    const Floats scale = spread > 1e-5f * sums.level_squared
                             ? (sums.level_by_value - mean_level * total_value_) / spread
                             : Floats{};
    const Floats offset = total_value_ / total_weight_ - scale * mean_level;
    if (grid_.groups == 1) return {scale, offset};
    return {offset > 0 ? through_zero.scale : scale, lesser(offset, Floats{})};
  }

  void improve(const Line& start, Best& best) const {
    const Sums sums = sums_for(start);
    const Line line = least_squares(sums);
    best.offer(line, sums, error(line, sums));
  }

  // The least and the greatest value each lie a little inside or outside the levels.
  void start_from_ends(Best& best) const {
    Floats least = grid_.groups == 1 ? values_[0] : Floats{}, most = values_[0];
    for (int i = 0; i < grid_.group_size; ++i) {
      least = lesser(least, values_[i]);
      most = larger(most, values_[i]);
    }
    // In steps from one level to the next.
    const auto clip = [](int start) {
      return between(-0.9f, 0.7f, float(start) / float(end_starts - 1));
    };
    for (int low = 0; low < end_starts; ++low) {
      for (int high = 0; high < end_starts; ++high) {
        const Floats scale = (most - least) / (most_level_ + clip(low) + clip(high));
        improve({scale, least + clip(low) * scale}, best);
      }
    }
  }

  // The value farthest from zero lies near one end of the levels, and the scale may be negative.
  void start_from_peak(Best& best) const {
    Floats peak{}, weightiest{}, most_weight{};
    for (int i = 0; i < grid_.group_size; ++i) {
      peak = farther_from_zero(peak, values_[i]);
      const Floats weight = weights_[i] * values_[i] * values_[i];
      weightiest = weight > most_weight ? values_[i] : weightiest;
      most_weight = larger(most_weight, weight);
    }
    // One small value may matter more than all the rest, and no other start would keep it from 0.
    improve({weightiest * peak > 0 ? -weightiest : weightiest}, best);
    const auto sweep = [&](float end, int starts) {
      const float step = __builtin_copysignf(grid_.has_iq4_levels ? 20.0f : 1.0f, end);
      for (int i = 0; i < starts; ++i) {
        const float share = (float(i) + 0.5f) / float(starts);
        improve({peak / between(0.88f * end - 0.4f * step, end + 1.1f * step, share)}, best);
      }
    };
    // The levels reach farther below zero than above it, so that end is the likelier.
    sweep(grid_.has_iq4_levels ? float(iq4_levels[0]) : least_level_, peak_starts);
    sweep(grid_.has_iq4_levels ? float(iq4_levels[15]) : most_level_, peak_starts / 2);
  }

  Grid grid_;
  float least_level_, most_level_;
  Floats values_[most_group_size], weights_[most_group_size];
  Floats total_weight_, total_value_;
};

// A block's own line, and each group's whole factors on its two parts.
struct Factored {
  Line shared;
  Line factors[most_groups];

  Line of_group(int g) const {
    return {shared.scale * factors[g].scale, shared.offset * factors[g].offset};
  }
};

// Rounds the groups' best lines to factors of one shared line, and then fits that to the codes.
Factored factored(const Grid& grid, const Group* groups) {
  Line ideal[most_groups];
  Line peak;
  for (int g = 0; g < grid.groups; ++g) {
    ideal[g] = groups[g].best_line();
    peak = {farther_from_zero(peak.scale, ideal[g].scale), lesser(peak.offset, ideal[g].offset)};
  }
  const float least = grid.has_offset ? 0 : float(-grid.factors) / 2;
  const float most = least + float(grid.factors - 1), farthest = grid.has_offset ? most : least;
  Factored result{{as_stored(peak.scale / farthest), as_stored(peak.offset / farthest)}};
  const auto [scale, offset] = result.shared;

  // The normal equations, for the shared scale s and offset o.
  Floats s_by_s{}, s_by_o{}, o_by_o{}, s_by_value{}, o_by_value{};
  const int offset_reach = grid.has_offset ? factor_reach : 0;
  for (int g = 0; g < grid.groups; ++g) {
    const Line nearest{rounded(clamped(ratio_or_zero(ideal[g].scale, scale), least, most)),
                       rounded(clamped(ratio_or_zero(ideal[g].offset, offset), least, most))};
    Best best;
    for (int i = -factor_reach; i <= factor_reach; ++i) {
      for (int j = -offset_reach; j <= offset_reach; ++j) {
        const Line factors{clamped(nearest.scale + float(i), least, most),
                           clamped(nearest.offset + float(j), least, most)};
        const Line line{scale * factors.scale, offset * factors.offset};
        const Sums sums = groups[g].sums_for(line);
        best.offer(factors, sums, groups[g].error(line, sums));
      }
    }
    const Line& own = result.factors[g] = best.line;
    s_by_s += own.scale * own.scale * best.sums.level_squared;
    s_by_o += own.scale * own.offset * best.sums.level;
    o_by_o += own.offset * own.offset * groups[g].total_weight();
    s_by_value += own.scale * best.sums.level_by_value;
    o_by_value += own.offset * groups[g].total_value();
  }
  const Floats offset_a_scale = ratio_or_zero(s_by_o, o_by_o);
  const Floats spread = s_by_s - offset_a_scale * s_by_o;
  const Floats fitted = (s_by_value - offset_a_scale * o_by_value) / spread;
  const Floats final_scale = as_stored(spread > 1e-3f * s_by_s ? fitted : scale);
  result.shared = {final_scale,
                   as_stored(ratio_or_zero(o_by_value, o_by_o) - offset_a_scale * final_scale)};
  return result;
}

Factored unfactored(const Group& group) {
  const Line line = group.best_line();
  return {{as_stored(line.scale), as_stored(line.offset)}, {{splat(1.0f), splat(1.0f)}}};
}

}  // namespace

void fit_blocks(const Grid& grid, const float* values, const float* importance, int count,
                FittedBlock* blocks) {
  Group groups[most_groups];
  const int least_factor = grid.has_offset ? 0 : -grid.factors / 2;
  for (int first = 0; first < count; first += lanes) {
    FittedBlock* own = blocks + first;
    const int used = std::min(+lanes, count - first);
    const std::byte *lane_values[lanes], *lane_weights[lanes];
    for (int lane = 0; lane < lanes; ++lane) {
      // Spare lanes repeat the last block.
      const int start = std::min(first + lane, count - 1) * grid.block_size();
      lane_values[lane] = reinterpret_cast<const std::byte*>(values + start);
      lane_weights[lane] = reinterpret_cast<const std::byte*>(importance + start);
    }
    for (int g = 0; g < grid.groups; ++g) {
      groups[g].load(grid, lane_values, lane_weights, g * grid.group_size);
    }
    const Factored fit = grid.groups > 1 ? factored(grid, groups) : unfactored(groups[0]);
    for (int g = 0; g < grid.groups; ++g) {
      groups[g].write_codes(fit.of_group(g), own, used, g * grid.group_size);
    }
    const Halves scales = narrow(fit.shared.scale), offsets = narrow(fit.shared.offset);
    for (int lane = 0; lane < used; ++lane) {
      own[lane].scale = {scales[lane]};
      own[lane].offset = {offsets[lane]};
      for (int g = 0; g < grid.groups; ++g) {
        own[lane].factors[g] = uint8_t(int(fit.factors[g].scale[lane]) - least_factor);
        own[lane].offset_factors[g] = uint8_t(fit.factors[g].offset[lane]);
      }
    }
  }
}

}  // namespace gannet::cpu::GANNET_ISA
