#include <random>

#include "build/layers/layer_writer.h"
#include "image/blank_disk.h"
#include "tests/support/support.h"

namespace airlock::build {
namespace {

using image::LayerOrigin;

constexpr std::uint64_t kUsedPages = 256;

// Plays the builder VM, on the first pages of a disk.
class Layers : public testing::Test {
 protected:
  static ByteRange page_range(std::uint64_t page) { return {page * kPageBytes, (page + 1) * kPageBytes}; }

  void write(std::uint64_t page, char fill) {
    const std::string bytes(kPageBytes, fill);
    write_at(disk_, bytes, page * kPageBytes);
    expected_.replace(page * kPageBytes, kPageBytes, bytes);
    changes_.written += page_range(page);
    changes_.free -= page_range(page);
  }

  void release(std::uint64_t page) {
    expected_.replace(page * kPageBytes, kPageBytes, kPageBytes, '\0');
    changes_.free += page_range(page);
  }

  fs::path commit(LayerOrigin origin = LayerOrigin::step) {
    const auto parent = top_.empty() ? nullptr : std::make_unique<LayeredDisk>(top_);
    top_ = scratch_ / random_id_text();
    write_layer(disk_, parent.get(), changes_, origin, top_);
    changes_.written.clear();
    return top_;
  }

  [[nodiscard]] fs::path attachable(size_t max_lower_layers = image::kMaxLowerLayers) const {
    const auto store = [&](const Digest& id, const std::function<void(const fs::path&)>& make) {
      if (!fs::exists(scratch_ / id.str())) make(scratch_ / id.str());
    };
    return scratch_ / store_attachable(LayeredDisk(top_), max_lower_layers, store).str();
  }

  static std::string used_part_of(const Fd& file) {
    std::string bytes(kUsedPages * kPageBytes, '\0');
    read_at(file, bytes, 0);
    return bytes;
  }

  // Whether a guest could find a page of that byte on any of its drives.
  static bool drives_have(const fs::path& top, char fill) {
    return std::ranges::any_of(LayeredDisk(top).layers(), [&](const LayeredDisk::Layer& layer) {
      return used_part_of(layer.file).find(fill) != std::string::npos;
    });
  }

  void expect_contents(const fs::path& top) const {
    const LayeredDisk layered(top);
    std::string bytes(expected_.size(), '\0');
    layered.read(bytes, 0);
    EXPECT_TRUE(bytes == expected_);
    const fs::path flat = scratch_ / random_id_text();
    layered.flatten(flat, 0644);
    EXPECT_EQ(fs::file_size(flat), image::kTemplateDiskBytes);
    EXPECT_TRUE(used_part_of(Fd::open(flat, O_RDONLY)) == expected_);
  }

  ScratchDirectory directory_;
  fs::path scratch_ = directory_ / "";
  Fd disk_ = create_sparse(scratch_ / "disk", image::kTemplateDiskBytes, 0644);
  std::string expected_ = std::string(kUsedPages * kPageBytes, '\0');
  DiskReport changes_;
  fs::path top_;
};

TEST_F(Layers, AnySequenceOfWritesAndDeletionsReadsBackThroughAnyNumberOfDrives) {
  std::mt19937 random(static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed()));
  for (int step = 0; step < 30; ++step) {
    for (auto count = random() % 20; count > 0; --count) {
      write(random() % kUsedPages, static_cast<char>(random() % 4));
      if (random() % 3 == 0) release(random() % kUsedPages);
    }
    expect_contents(commit(step < 10 ? LayerOrigin::public_image : LayerOrigin::step));
  }
  for (const size_t limit : {0U, 1U, 7U}) {
    expect_contents(attachable(limit));
    EXPECT_LE(LayeredDisk(attachable(limit)).layers().size(), limit + 1);
  }
  EXPECT_EQ(fs::file_size(attachable(0)), image::kTemplateDiskBytes);
}

TEST_F(Layers, ALayerHoldsOnlyThePagesThatDiffer) {
  for (std::uint64_t page = 0; page < 100; ++page) write(page, 'a');
  commit();
  write(1, 'a');
  write(200, 'b');
  const Fd layer = Fd::open(commit(), O_RDONLY);
  EXPECT_EQ(std::ranges::count(used_part_of(layer), '\0'), (kUsedPages - 1) * kPageBytes);
  EXPECT_EQ(attachable(), top_);
}

TEST_F(Layers, DataThatAStepDeletesOrOverwritesIsOnNoDriveOfTheTemplate) {
  write(1, 'd');
  write(2, 'o');
  write(3, 'k');
  commit();
  release(1);
  write(2, 'n');
  commit();
  write(4, 'l');
  ASSERT_TRUE(drives_have(commit(), 'd'));
  const fs::path top = attachable();
  expect_contents(top);
  EXPECT_FALSE(drives_have(top, 'd') || drives_have(top, 'o'));
}

TEST_F(Layers, TemplatesThatDeleteTheSameDataShareTheRedactedLayer) {
  write(1, 'd');
  write(2, 'k');
  const fs::path shared = commit();
  std::set<Digest> bottoms;
  for (const char fill : {'x', 'y'}) {
    top_ = shared;
    release(1);
    write(3, fill);
    commit();
    bottoms.insert(LayeredDisk(attachable()).layers().front().id);
  }
  ASSERT_EQ(bottoms.size(), 1);
  EXPECT_NE(bottoms.begin()->str(), shared.filename());
}

TEST_F(Layers, APublicLayerAndOverwrittenMetadataNeedNoCopy) {
  write(1, 'i');
  write(2, 'i');
  commit(LayerOrigin::public_image);
  write(3, 'm');
  write(4, 's');
  commit();
  changes_.metadata += page_range(3);
  release(1);
  write(3, 'n');
  commit();
  EXPECT_EQ(attachable(), top_);
}

TEST_F(Layers, APrivateImageLosesWhatItsOwnLayersOrAStepDelete) {
  write(1, 'w');
  write(2, 'd');
  write(3, 'k');
  commit(LayerOrigin::private_image);
  release(1);
  commit(LayerOrigin::private_image);
  EXPECT_FALSE(drives_have(attachable(), 'w'));
  release(2);
  commit();
  EXPECT_FALSE(drives_have(attachable(), 'd'));
}

TEST_F(Layers, ADamagedMapIsRefused) {
  write(1, 'a');
  fs::permissions(commit(), fs::perms::owner_all);
  write_at(Fd::open(top_, O_WRONLY), "9", image::kTemplateDiskBytes + 50);
  EXPECT_TRUE(fails([&] { const LayeredDisk disk(top_); }, ErrorCode::conflict, "disk is damaged"));
}

}  // namespace
}  // namespace airlock::build
