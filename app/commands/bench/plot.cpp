#include "app/commands/bench/plot.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// In pixels.
constexpr int page_width = 720, left_margin = 70, chart_width = 620, chart_height = 260;
constexpr int title_height = 40, axis_height = 56, legend_line = 18;

// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr const char* colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                   "#e69f00", "#56b4e9", "#000000"};

struct Panel {
  std::string x_title;
  std::map<std::string, std::multimap<double, double>> series;  // Rates by x, under each name.
};

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view colour = "#333") {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int(c)) : std::string(1, c);
  }
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y,
                     anchor, colour, escaped);
}

std::string settings_name(const BenchResult& result) {
  const SessionOptions session = result.compute.session_options();
  const std::string threads =
      result.device.threads > 0
          ? fmt::format(" {} x{}", result.device.features, result.device.threads)
          : "";
  return fmt::format("{}{}, batch {}/{}, cache {}/{}", result.device.name, threads,
                     result.compute.logical_batch, session.batch, info(session.key_cache).name,
                     info(session.value_cache).name);
}

Panel make_panel(const std::vector<const BenchResult*>& results) {
  std::set<int> depths, sizes;
  for (const BenchResult* result : results) {
    depths.insert(result->test.depth);
    sizes.insert(result->test.prompt + result->test.generated);
  }
  Panel panel;
  for (const BenchResult* result : results) {
    const BenchTest& test = result->test;
    const auto add = [&](const char* x_title, double x, const std::string& name) {
      panel.x_title = x_title;
      panel.series[name + ", " + settings_name(*result)].emplace(x,
                                                                 mean(result->measurement.rates));
    };
    if (depths.size() > 1) {
      add("depth (tokens)", test.depth, result->model_type + ", " + test.kind());
    } else if (sizes.size() > 1) {
      add("size (tokens)", test.prompt + test.generated, result->model_type + test.speculation());
    } else {
      add("model size (MiB)", double(result->model.weight_bytes) / (1 << 20), test.name());
    }
  }
  return panel;
}

// The least of 1, 2 or 5 times a power of ten that reaches `largest` in five steps.
double tick_step(double largest) {
  const double power = std::pow(10, std::floor(std::log10(largest / 5)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * power * 5 >= largest) return multiple * power;
  }
  return power * 10;
}

// Draws from `top` down, and moves `top` past the panel.
std::string draw_panel(const std::string& title, const Panel& panel, int& top) {
  double most_x = 1, most_rate = 1;
  for (const auto& [name, points] : panel.series) {
    for (const auto& [x, rate] : points) {
      most_x = std::max(most_x, x);
      most_rate = std::max(most_rate, rate);
    }
  }
  const double x_step = tick_step(most_x), rate_step = tick_step(most_rate);
  const int x_ticks = int(std::ceil(most_x / x_step));
  const int rate_ticks = int(std::ceil(most_rate / rate_step));
  const int bottom = top + title_height + chart_height;
  const auto across = [&](double x) { return left_margin + x / (x_ticks * x_step) * chart_width; };
  const auto up = [&](double rate) {
    return bottom - rate / (rate_ticks * rate_step) * chart_height;
  };

  std::string svg = label(left_margin, top + 26, "start", title + " (tokens/s)");
  for (int i = 0; i <= rate_ticks; ++i) {
    const double rate = i * rate_step;
    svg += fmt::format("<path d='M{} {:.1f}h{}' stroke='#ddd'/>\n", left_margin, up(rate),
                       chart_width);
    svg += label(left_margin - 8, up(rate) + 4, "end", fmt::format("{:g}", rate));
  }
  for (int i = 0; i <= x_ticks; ++i) {
    svg += label(across(i * x_step), bottom + 18, "middle", fmt::format("{:g}", i * x_step));
  }
  svg += label(left_margin + chart_width / 2.0, bottom + 38, "middle", panel.x_title);

  top = bottom + axis_height;
  size_t index = 0;
  for (const auto& [name, points] : panel.series) {
    const char* colour = colours[index++ % std::size(colours)];
    std::string corners;
    for (const auto& [x, rate] : points) {
      corners += fmt::format("{:.1f},{:.1f} ", across(x), up(rate));
      svg += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='3.5' fill='{}'/>\n", across(x),
                         up(rate), colour);
    }
    svg += fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n",
                       corners, colour);
    svg += label(left_margin, top, "start", "● " + name, colour);
    top += legend_line;
  }
  return svg;
}

}  // namespace

std::string plot_svg(std::span<const BenchResult> results) {
  std::map<std::string, std::vector<const BenchResult*>, std::greater<>> by_title;
  for (const BenchResult& result : results) {
    const BenchTest& test = result.test;
    by_title[test.generated == 0 ? "Prompt"
             : test.prompt == 0  ? "Generation"
                                 : "Both"]
        .push_back(&result);
  }
  std::string panels;
  int height = 0;
  for (const auto& [title, members] : by_title)
    panels += draw_panel(title, make_panel(members), height);
  return fmt::format(
      "{}{}' height='{}' font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
      plot_file.signature, page_width, height, panels);
}

}  // namespace gannet::app
