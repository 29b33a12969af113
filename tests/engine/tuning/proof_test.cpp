// Imitation GPUs, which are the CPU with faults added. tests/app/gpu_test.py has a real driver.
#include <gmock/gmock.h>

#include <thread>

#include "engine/tuning/sample.h"
#include "engine/tuning/tuner.h"
#include "tests/models/hooked_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = DeviceInfo::Kind;

struct Behaviour {
  bool is_wrong = false;
  int milliseconds = 0;  // That each step takes more.
  bool throws = false;
};
using Character = std::function<Behaviour(const std::string& features, const Tuning&)>;

class Imitation : public HookedDevice {
 public:
  Imitation(DeviceInfo info, const Character& character, int& plans)
      : HookedDevice(open_device("CPU", {.threads = 1})), info_(std::move(info)) {
    on_compile = [=, this, &plans](std::vector<Command>& commands) {
      ++plans;
      behaviour_ = character(info_.features, tuning);
      if (behaviour_.throws) fail("its compiler crashed");
      for (Command& command : commands) {
        auto* gated = std::get_if<GatedLinear>(&command);
        if (gated != nullptr && behaviour_.is_wrong) gated->activation = Activation::Sigmoid;
      }
    };
    on_run = [this](Plan& plan, const Step& step) {
      std::this_thread::sleep_for(std::chrono::milliseconds(behaviour_.milliseconds));
      return plan.run(step);
    };
  }

  const DeviceInfo& info() const override { return info_; }
  void tune(const Tuning& chosen) override { tuning = chosen; }

  Tuning tuning;

 private:
  DeviceInfo info_;
  Behaviour behaviour_;  // Of the plan that was compiled last.
};

Character always(Behaviour behaviour) {
  return [=](const std::string&, const Tuning&) { return behaviour; };
}

Character wrong_with(const std::vector<std::string>& bad) {
  return [=](const std::string& features, const Tuning&) {
    return Behaviour{
        std::ranges::any_of(bad, [&](auto& name) { return features.find(name) != features.npos; })};
  };
}

class Proof : public testing::Test {
 protected:
  Proof() { set_variable("XDG_CACHE_HOME", cache_.path().string()); }

  DeviceRequest request() {
    const auto open = [&](std::string name, const DeviceOptions& options) {
      if (name.empty()) name = options.passed_over.empty() ? "Gpu0" : "CPU";
      if (name == "CPU") return std::make_unique<Imitation>(DeviceInfo{.name = name}, cpu, plans);
      DeviceInfo info{.name = name, .kind = kind, .driver = driver};
      for (const std::string feature : {"coopmat", "dot2"}) {
        if (std::ranges::count(options.gpu_features_off, feature) == 0)
          info.features += feature + " ";
      }
      return std::make_unique<Imitation>(info, gpu, plans);
    };
    return {{sample_.graph}, {}, [&](const std::string& note) { notes.push_back(note); }, open};
  }
  DeviceInfo chosen(const std::string& name = "") {
    return open_proven_device(name, request())->info();
  }

  Character gpu = always({}), cpu = always({});
  Kind kind = Kind::DiscreteGpu;
  std::string driver = "1";
  int plans = 0;
  std::vector<std::string> notes;

 private:
  TempFolder cache_;
  Blueprint sample_ = sample_blueprint(512);
};

TEST_F(Proof, IsMadeOnceForEachDriver) {
  EXPECT_EQ(chosen().features, "coopmat dot2 ");
  EXPECT_GT(std::exchange(plans, 0), 0);
  EXPECT_EQ(chosen().name, "Gpu0");
  EXPECT_EQ(plans, 0);
  EXPECT_THAT(notes, IsEmpty());
  driver = "2";
  gpu = always({.is_wrong = true});
  EXPECT_EQ(chosen().name, "CPU");
}

TEST_F(Proof, DropsOnlyTheFeatureAtFaultAndRemembersIt) {
  gpu = wrong_with({"dot2"});
  EXPECT_EQ(chosen().features, "coopmat ");
  plans = 0;
  EXPECT_EQ(chosen().features, "coopmat ");
  EXPECT_EQ(plans, 0);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("without dot2"), HasSubstr("in gated_linear")));
}

TEST_F(Proof, DropsAllFeaturesIfSeveralAreAtFault) {
  gpu = wrong_with({"coopmat", "dot2"});
  const DeviceInfo device = chosen();
  EXPECT_EQ(device.name, "Gpu0");
  EXPECT_EQ(device.features, "");
}

TEST_F(Proof, AGpuThatNothingHelpsGivesWayOrIsAnError) {
  gpu = always({.is_wrong = true});
  EXPECT_EQ(chosen("Gpu0").name, "CPU");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("so it is not used")));
  EXPECT_THAT(error_of([&] { open_proven_device("Gpu0", request(), false); }),
              HasSubstr("wrong answers"));
}

TEST_F(Proof, ADriversErrorIsNotRemembered) {
  gpu = always({.throws = true});
  EXPECT_EQ(chosen().name, "CPU");
  EXPECT_EQ(error_of([&] { chosen("Gpu0"); }), "its compiler crashed");
  gpu = [](const std::string& features, const Tuning&) {
    return Behaviour{.throws = features.starts_with("coopmat")};
  };
  EXPECT_EQ(chosen().features, "dot2 ");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("crashed"), HasSubstr("without coopmat")));
  gpu = always({});
  EXPECT_EQ(chosen().features, "coopmat dot2 ");
}

TEST_F(Proof, AnIntegratedGpuIsTheDefaultOnlyIfItIsFaster) {
  kind = Kind::IntegratedGpu;
  gpu = always({.milliseconds = 200});
  EXPECT_EQ(chosen().name, "CPU");
  EXPECT_EQ(chosen("Gpu0").name, "Gpu0");
  driver = "2";
  std::swap(gpu, cpu);
  EXPECT_EQ(chosen().name, "Gpu0");
}

TEST_F(Proof, ARaceDoesNotMakeADriversErrorLast) {
  kind = Kind::IntegratedGpu;
  cpu = always({.milliseconds = 200});
  gpu = [](const std::string& features, const Tuning&) {
    return Behaviour{.throws = features.starts_with("coopmat")};
  };
  EXPECT_EQ(chosen().features, "dot2 ");
  gpu = always({});
  EXPECT_EQ(chosen().features, "coopmat dot2 ");
}

TEST_F(Proof, TuningKeepsWhatIsFasterAndRight) {
  gpu = [](const std::string& features, const Tuning& tuning) {
    const int delay = (features.starts_with("coopmat") ? 100 : 0) + (tuning.cores == 4 ? 0 : 100) +
                      (tuning.chunk_units == 2 ? 0 : 20);
    return Behaviour{tuning.chunk_units == 2, delay};
  };
  tune_gpu(request(), request().open("Gpu0", {}), [](double, const std::string&) {});
  const auto device = open_proven_device("", request());
  const Tuning& tuning = dynamic_cast<Imitation&>(*device).tuning;
  EXPECT_THAT(device->info().features, testing::Not(HasSubstr("coopmat")));
  EXPECT_EQ(tuning.cores, 4);
  EXPECT_NE(tuning.chunk_units, 2);
}

TEST(Specimen, OfEveryFamilyShowsTheCpuRight) {
  const auto cpu = open_device("CPU", {.threads = 1});
  for (const std::string& architecture : architectures) {
    const ModelFile file({.architecture = architecture, .format = Format::Q4_K});
    const Blueprint blueprint = read_blueprint(file.file());
    for (const bool fuse : {true, false}) {
      EXPECT_EQ(find_wrong_command({blueprint.graph, {.fuse = fuse}}, *cpu), std::nullopt)
          << architecture;
    }
  }
}

TEST(TuningText, ReadsBackAndRefusesWhatItDoesNotKnow) {
  const Tuning tuning{.cores = 16, .prepares_input = 0};
  EXPECT_EQ(to_text(tuning), "cores=16 prepares_input=0");
  EXPECT_EQ(parse_tuning(to_text(tuning)), tuning);
  EXPECT_THAT(error_of([] { parse_tuning("lanes=2"); }), HasSubstr("'lanes=2'"));
  EXPECT_EQ(tuning_fields().size(), sizeof(Tuning) / sizeof(Tuning::Choice));
}

}  // namespace
}  // namespace gannet::test
