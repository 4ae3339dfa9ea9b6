// Checks that reveal damage to a ring file. They are part of the ring's format, and no defence against
// forgery.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

#include "schema/base/terms.hpp"

namespace memtally {

/// A 32-bit checksum of up to seven words and a seed. No multiplication waits for another, so it takes a few
/// nanoseconds on any processor.
inline std::uint32_t checksum(std::uint64_t seed, std::span<const std::byte, 56> bytes) {
  // Any odd numbers with well mixed bits would do.
  constexpr std::array<std::uint64_t, 8> factors{0x9E3779B97F4A7C15, 0xD1B54A32D192ED03, 0xAEF17502108EF2D9,
                                                 0xDB4F0B9175AE2165, 0xBBE0563303A4615F, 0xA0F2EC75A1FE1575,
                                                 0x89E182857D9ED689, 0xC13FA9A902A6328F};
  constexpr unsigned half = 32;
  // A product carries a change only upwards, so each word's upper half is first copied into its lower one.
  const auto spread = [](std::uint64_t word) { return word ^ word >> half; };
  std::uint64_t sum = spread(seed) * factors.back();
#pragma GCC unroll 7
  for (std::size_t i = 0; i < bytes.size() / sizeof sum; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[i * sizeof word], sizeof word);
    sum += spread(word) * factors[i];
  }
  return static_cast<std::uint32_t>(sum >> half);
}

/// A counter that reveals damage, because it is stored as a positive multiple of a prime. Neither a flipped
/// bit nor a zeroed page leaves such a multiple. One atomic addition changes it, so a kill can never leave
/// the value and its check out of step.
class CheckedCount {
 public:
  void reset() { word_.store(prime, std::memory_order_relaxed); }
  void add(std::uint64_t amount) { word_.fetch_add(amount * prime, std::memory_order_relaxed); }

  [[nodiscard]] bool is_intact() const { return word() != 0 && word() % prime == 0; }
  [[nodiscard]] std::uint64_t value() const { return is_intact() ? word() / prime - 1 : 0; }
  /// Returns the stored word. In a ring of version 1, that is the plain count.
  [[nodiscard]] std::uint64_t word() const { return word_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::uint64_t prime = 65521;

  std::atomic<std::uint64_t> word_;
};

/// A time whose lowest byte is a checksum of the other seven. That changes the time by less than 256 ns.
class CheckedTime {
 public:
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): it returns the value, as std::atomic's does.
  Time operator=(Time time) { return word_ = with_check(time); }
  operator Time() const { return word_; }

  [[nodiscard]] static bool is_intact(Time time) { return time == with_check(time); }

 private:
  static Time with_check(Time time) {
    constexpr Time low_byte = 0xFF;
    Time check = low_byte;  // Zeroes must not pass.
    for (Time rest = time >> 8U; rest != 0; rest >>= 8U) check ^= rest & low_byte;
    return (time & ~low_byte) | check;
  }

  std::atomic<Time> word_;
};

}  // namespace memtally
