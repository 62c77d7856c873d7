import tracemalloc

import numpy as np
from PIL import Image

from skills.report.gif import GifWriter


def write(path, frames, fps, lines=()):
    with path.open("wb") as file:
        writer = GifWriter(file, fps)
        for frame in frames:
            writer.add(frame, lines)
        writer.finish()


def read(path):
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        frames = [gif.seek(n) or (gif.info["duration"], np.array(gif.convert("RGB"))) for n in range(gif.n_frames)]
    return zip(*frames, strict=True)


def dot(index, side=120, colour=(255, 0, 0)):
    frame = np.zeros((side, side, 3), np.uint8)
    frame[0, index % side] = colour
    return frame


def test_sixty_frames_a_second_keep_their_speed_by_dropping_some(tmp_path):
    write(tmp_path / "a.gif", map(dot, range(121)), 60)
    durations, _ = read(tmp_path / "a.gif")
    assert (min(durations), sum(durations[:-1]), durations[-1]) == (20, 2000, 1000)


def test_an_idle_agent_keeps_its_time(tmp_path):
    write(tmp_path / "a.gif", [dot(0)] * 13, 10)
    durations, _ = read(tmp_path / "a.gif")
    assert sum(durations[:-1]) == 1200


def test_later_colours_and_sizes_survive_and_the_caption_lies_below(tmp_path):
    write(tmp_path / "a.gif", [dot(0, 240), dot(5, 240, (0, 0, 255)), np.full((10, 30, 3), 255)], 10, ("score 1",))
    _, (first, second, third) = read(tmp_path / "a.gif")
    left = (first.shape[1] - 240) // 2
    assert first[0, left].tolist() == [255, 0, 0]
    assert second[0, [left, left + 5]].tolist() == [[0, 0, 0], [0, 0, 255]]
    assert third[:240, left : left + 240].min() == 255
    assert first[240:].max() > 200


def test_frames_are_streamed(tmp_path):
    with (tmp_path / "a.gif").open("wb", buffering=0) as file:
        writer, sizes = GifWriter(file, 10), []
        tracemalloc.start()
        for index in range(100):
            writer.add(dot(index, 480))
            sizes.append(file.tell())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(set(sizes)) == 100
    assert peak < 10 * 480 * 480 * 3
