import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image

from gsplat_nano.errors import SplatError, SplatWarning
from gsplat_nano.io.footage import open_footage
from gsplat_nano.io.video import find_ffmpeg, save_video
from gsplat_nano.io.video_frames import probe_video, read_frames

COLORS = np.array([[[160, 60, 50], [60, 150, 70]], [[50, 70, 160], [120, 120, 120]]], np.uint8)
PICTURE = COLORS.repeat(32, axis=0).repeat(48, axis=1)


def corners(image):
    height, width = image.shape[:2]
    return image[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def ffmpeg(*arguments):
    subprocess.run([find_ffmpeg(), "-nostdin", "-v", "error", *map(str, arguments)], check=True)


@pytest.fixture
def video(tmp_path):
    save_video([PICTURE] * 10, tmp_path / "walk.mp4", fps=20)
    return tmp_path / "walk.mp4"


def test_a_video_gives_each_frame_with_its_time(video):
    footage = open_footage(video)
    assert (footage.is_video, footage.count, footage.files) == (True, 10, [video])
    shots = list(footage)
    assert [shot.timestamp for shot in shots] == pytest.approx(np.arange(10) / 20)
    assert (shots[3].name, shots[3].image.shape) == ("frame_000003", PICTURE.shape)
    assert abs(corners(shots[3].image) - COLORS).max() <= 3
    assert next(footage.shots(48)).image.shape == (32, 48, 3)
    assert next(footage.shots(4000)).image.shape == PICTURE.shape


def test_a_variable_frame_rate_repeats_and_drops_nothing(video, tmp_path):
    uneven = tmp_path / "uneven.mkv"
    ffmpeg("-i", video, "-vf", "select='eq(n,0)+eq(n,1)+eq(n,5)+eq(n,9)'", uneven)
    times = [shot.timestamp for shot in open_footage(uneven)]
    assert times == pytest.approx([0, 0.05, 0.25, 0.45])


def test_hundreds_of_frames_can_be_picked_by_their_times(video):
    times = [0.1, 0.35, *range(5, 900)]
    assert [time for time, _ in read_frames(probe_video(video), times=times)] == times[:2]


def test_a_portrait_video_is_upright(video, tmp_path):
    def matrix(a, b, c, d):
        return np.array([a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30], ">i4").tobytes()

    before, _, after = video.read_bytes().rpartition(matrix(1, 0, 0, 1))  # the track's
    (tmp_path / "IMG_1.MOV").write_bytes(before + matrix(0, 1, -1, 0) + after)
    image = next(open_footage(tmp_path / "IMG_1.MOV").shots(48)).image
    assert image.shape == (48, 32, 3)
    assert abs(corners(image) - np.rot90(COLORS, -1)).max() <= 3


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_hevc_has_its_ordinary_colours(video, tmp_path, transfer):
    to_hdr = f"zscale=tin=709:pin=709:t={transfer}:p=2020:m=2020_ncl:npl=203,format=yuv420p10le"
    tags = "-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", "bt2020nc"
    hevc = "-c:v", "libx265", "-x265-params", "log-level=none:lossless=1", "-frames:v", 2
    ffmpeg("-i", video, "-vf", to_hdr, *tags, *hevc, tmp_path / "hdr.mov")
    image = next(open_footage(tmp_path / "hdr.mov").shots(47)).image
    assert abs(corners(image)[:2, :2] - COLORS).max() <= 4


def test_a_name_is_never_a_protocol_or_an_option(video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("concat:other.mp4", "-take 10%d.mp4"):
        (tmp_path / name).write_bytes(video.read_bytes())
        assert len(list(open_footage(name))) == 10


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile walk.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nwalk.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_in_disguise_is_not_followed(video, tmp_path, playlist):
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(SplatError, match="not a readable video"):
        open_footage(tmp_path / "list.mp4")


def test_a_video_that_is_cut_off_gives_what_it_has_and_says_so(tmp_path):
    path = tmp_path / "cut.mp4"
    save_video(np.random.default_rng(0).random((20, 32, 32, 3)), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.warns(SplatWarning, match="cut off.* of about 20 frames"):
        assert 5 < len(list(open_footage(path))) < 20
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(SplatError, match=r"cut\.mp4 is not a readable video"):
        open_footage(path)


def test_a_folder_is_read_in_natural_order_without_its_junk(tmp_path):
    names = ["IMG_2.JPG", "img_9.png", "IMG_10.jpeg"]
    for name in names:
        Image.fromarray(PICTURE).save(tmp_path / name)
    for name in (".DS_Store", "._IMG_2.JPG", "Thumbs.db", "IMG_2.HEIC", "IMG_2.MOV"):
        (tmp_path / name).write_bytes(b"junk")
    footage = open_footage(tmp_path)
    assert (footage.is_video, footage.count) == (False, 3)
    assert [(shot.name, shot.timestamp) for shot in footage] == [(name, None) for name in names]
    backwards = footage.files[::-1]
    assert open_footage(backwards).files == backwards
    assert open_footage(str(backwards[0])).count == 1


def test_names_that_are_times_go_by_value(tmp_path):
    names = ["1305031102.175.png", "1305031102.5.png", "1305031103.01.png"]
    (tmp_path / "images").mkdir()
    for name in names:
        (tmp_path / "images" / name).touch()
    assert [path.name for path in open_footage(tmp_path).files] == names


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_photograph_is_turned_as_its_tag_says(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(PICTURE).save(tmp_path / f"a{suffix}", exif=exif, quality=95)
    image = next(open_footage(tmp_path).shots(48)).image
    assert image.shape == (48, 32, 3)
    assert abs(corners(image) - np.rot90(COLORS, -1)).max() <= 3


def test_heic_is_refused_or_skipped_with_the_remedy(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    for source in (tmp_path, tmp_path / "a.HEIC"):
        with pytest.raises(SplatError, match=r"mogrify -format jpg \*\.HEIC"):
            open_footage(source)
    Image.fromarray(PICTURE).save(tmp_path / "b.jpg")
    with pytest.warns(SplatWarning, match=r"Skipped: .*a\.HEIC"):
        assert open_footage(tmp_path).count == 1


def test_what_is_not_footage_is_named(video, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for source, message in [
        (tmp_path, "holds no photographs.*name it: .*walk.mp4"),
        ([video, video], "by itself"),
        ([], "empty"),
        (tmp_path / "absent.mp4", "not a file or a folder"),
        (PICTURE, "not as a ndarray"),
        (tmp_path / "notes.txt", "not a readable image"),
    ]:
        with pytest.raises(SplatError, match=message):
            list(open_footage(source))
