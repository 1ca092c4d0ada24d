// example_path_tracer [FILE.png [WIDTH [SAMPLES]]]
#include "path_tracer.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

#include <cstdio>
#include <cube/cube.hpp>
#include <string>

using example::Picture;
using example::Pixel;

[[cube::kernel]] void render_from(std::size_t first, cube::Array<Pixel>& pixels, Picture picture) {
  const std::size_t i = first + cube::absolute_pos();
  if (i < pixels.len()) pixels[i] = render(picture, static_cast<unsigned>(i));
}

int main(int count, char** words) try {
  const auto client = cube::Client::open();
  // The CPU device checks every step, and is slow.
  const bool is_small = client.name().starts_with("CPU");
  const char* file = count > 1 ? words[1] : "path_tracer.png";
  const int width = count > 2 ? std::stoi(words[2]) : (is_small ? 128 : 1280);
  const int samples = count > 3 ? std::stoi(words[3]) : (is_small ? 4 : 256);
  if (width < 2 || width > 16'384 || samples < 1) {
    throw cube::Error("the width must be from 2 to 16384, and the samples 1 or more");
  }
  const Picture picture{unsigned(width), unsigned(width) * 9 / 16, unsigned(samples), 12};

  const auto on_device = client.empty<Pixel>(std::size_t{picture.width} * picture.height);
  const std::size_t band = std::size_t{client.properties().multiprocessors} * 64 * 128;
  for (std::size_t first = 0; first < on_device.len(); first += band) {
    const std::size_t len = std::min(band, on_device.len() - first);
    cube::launch<render_from>(client, (len + 127) / 128, 128, first, on_device, picture);
    client.sync();
    std::fprintf(stderr, "\rRendering: %zu%%", 100 * (first + len) / on_device.len());
  }
  std::fputs("\n", stderr);
  const std::vector<Pixel> pixels = client.read(on_device);
  if (stbi_write_png(file, width, int(picture.height), 3, pixels.data(), 0) == 0) {
    throw cube::Error(std::string("cannot write ") + file);
  }

  // The same function on the host. A path that grazes a sphere may go another way there.
  unsigned compared = 0, close = 0;
  for (std::size_t i = 0; i < pixels.size(); i += pixels.size() / 500 + 1, ++compared) {
    const auto is_close = [](int a, int b) { return std::abs(a - b) <= 4; };
    close += std::ranges::equal(pixels[i], render(picture, unsigned(i)), is_close) ? 1 : 0;
  }
  std::printf("Wrote %s on %s. Of %u pixels, %u are as on the host.\n", file, client.name().c_str(),
              compared, close);
  return close >= compared * 98 / 100 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
