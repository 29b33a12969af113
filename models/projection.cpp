#include "models/projection.h"

namespace gannet {

std::vector<float> load_bias(Loader& file, const std::string& name, int64_t rows) {
  return file.has(name + ".bias") ? file.values(name + ".bias", {rows}) : std::vector<float>();
}

Projection Projection::periodic_rows(int first, int count, int every) const {
  Projection part{stored.periodic_rows(first, count, every)};
  for (size_t row = first; row < bias.size(); row += every) {
    part.bias.insert(part.bias.end(), &bias[row], &bias[row] + count);
  }
  return part;
}

Projection JoinedProjections::load(Loader& file, size_t part) const {
  int64_t first = 0, total = 0;
  for (size_t i = 0; i < parts.size(); total += parts[i++].rows) {
    if (i == part) first = total;
  }
  const auto& [own_name, rows] = parts[part];
  Projection found{file.has(name + ".weight")
                       ? file.scaled_matrix(name, columns, total).rows(int(first), int(rows))
                       : file.scaled_matrix(own_name, columns, rows)};
  if (file.has(name + ".weight"))
    found.stored.names.push_back({own_name + ".weight", int(rows), 0});
  const std::vector<float> all = load_bias(file, name, total);
  found.bias = all.empty() ? load_bias(file, own_name, rows)
                           : std::vector(all.begin() + first, all.begin() + first + rows);
  return found;
}

}  // namespace gannet
