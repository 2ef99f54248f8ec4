// A four-stage image pipeline whose tasks report their states.
// usage: pipeline [slow stage: render, blur, edges or digest] [its threads] [frames]
// build: g++ -O2 -DWARPLENS -Iinclude -pthread workloads/pipeline.cpp -o pipeline
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "warplens.h"

constexpr int kSide = 384, kBuffers = 8, kSlowPasses = 32;

struct Frame {
  int number;
  std::vector<uint8_t> pixels = std::vector<uint8_t>(kSide * kSide);
};

class Queue {
 public:
  void push(Frame* frame) {
    std::lock_guard<std::mutex> lock(mutex_);
    frames_.push_back(frame);
    ready_.notify_one();
  }
  Frame* pop() {
    std::unique_lock<std::mutex> lock(mutex_);
    ready_.wait(lock, [&] { return !frames_.empty(); });
    Frame* frame = frames_.front();
    frames_.pop_front();
    return frame;
  }
  size_t size() {
    std::lock_guard<std::mutex> lock(mutex_);
    return frames_.size();
  }

 private:
  std::mutex mutex_;
  std::condition_variable ready_;
  std::deque<Frame*> frames_;
};

std::atomic<uint64_t> checksum;

void render(Frame& frame) {
  for (int i = 0; i < kSide * kSide; ++i) {
    int x = i % kSide - frame.number, y = i / kSide;
    frame.pixels[i] = (x * x + y * y) / 97;
  }
}

void blur(Frame& frame) {
  uint8_t* p = frame.pixels.data();
  for (int i = kSide; i < kSide * (kSide - 1); ++i)
    p[i] = (p[i - 1] + p[i + 1] + p[i - kSide] + p[i + kSide]) / 4;
}

void edges(Frame& frame) {
  uint8_t* p = frame.pixels.data();
  for (int i = kSide; i < kSide * (kSide - 1); ++i)
    p[i] = abs(p[i + 1] - p[i - 1]) + abs(p[i + kSide] - p[i]);
}

void digest(Frame& frame) {
  uint64_t hash = 0;
  for (uint8_t pixel : frame.pixels) hash = hash * 1099511628211ull + pixel;
  checksum += hash;
}

struct Stage {
  const char* name;
  void (*work)(Frame&);
  Queue input{};
  std::atomic<int> claimed{0};
};

// The last stage hands its frames back to the first, as free buffers.
Stage stages[] = {{"render", render}, {"blur", blur}, {"edges", edges}, {"digest", digest}};
constexpr int kStages = sizeof stages / sizeof *stages;

void serve(int index, int thread, int passes, int frames) {
  Stage& stage = stages[index];
  PROFILE_NAME_THREAD(stage.name);
  warplens::Task task(stage.name, thread);
  for (int number; (number = stage.claimed++) < frames;) {
    Frame* frame;
    {
      auto state = index == 0 ? task.waiting_for_memory() : task.waiting(stage.input.size());
      frame = stage.input.pop();
    }
    if (index == 0) frame->number = number;
    {
      auto state = task.executing();
      for (int pass = 0; pass < passes; ++pass) stage.work(*frame);
    }
    stages[(index + 1) % kStages].input.push(frame);
    if (index == kStages - 1) task.released_memory();
  }
}

int main(int argc, char** argv) {
  std::string slow = argc > 1 ? argv[1] : "blur";
  int slow_threads = argc > 2 ? atoi(argv[2]) : 1, frames = argc > 3 ? atoi(argv[3]) : 100;
  bool is_known = false;
  for (Stage& stage : stages) is_known |= slow == stage.name;
  if (!is_known || slow_threads < 1)
    return fputs("usage: pipeline [render|blur|edges|digest] [threads] [frames]\n", stderr), 2;

  PROFILE_MAIN_THREAD();
  std::vector<Frame> buffers(kBuffers);
  for (Frame& frame : buffers) stages[0].input.push(&frame);
  std::vector<std::thread> threads;
  for (int index = 0; index < kStages; ++index) {
    bool is_slow = slow == stages[index].name;
    for (int thread = 0; thread < (is_slow ? slow_threads : 1); ++thread)
      threads.emplace_back(serve, index, thread, is_slow ? kSlowPasses : 1, frames);
  }
  for (std::thread& thread : threads) thread.join();
  printf("%d frames, checksum %016llx\n", frames, (unsigned long long)checksum);
}
