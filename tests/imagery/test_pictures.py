import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from doubles import GROUND, StubDetector, scene, write_raster
from hypothesis import given
from hypothesis import strategies as st
from photos import drone_photo
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp

from lookdown import Box, LookdownError, detect
from lookdown.imagery import list_pictures, open_picture, picture_size
from lookdown.imagery.drawing import outline

RED = (255, 0, 0)


def pixels(source, **options):
    with open_picture(source, **options) as picture:
        return np.asarray(picture.read().image).astype(int)


def validity(source):
    with open_picture(source) as picture:
        valid = picture.read().valid
        return np.ones(picture.size[::-1], bool) if valid is None else valid


def ramp(count=3, dtype=np.uint16):
    return np.tile(np.linspace(200, 3000, 64).astype(dtype), (count, 64, 1))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_route_gives_the_upright_image(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    stored = scene((60, 40), red=[(0, 0, 20, 20)])
    stored.save(path, exif=exif, quality=100, subsampling=0, lossless=True)
    stored.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(stored)).astype(int)
    assert picture_size(path) == expected.shape[1::-1]
    with Image.open(path) as opened:
        for source in (path, str(path), opened):
            assert abs(pixels(source) - expected).max() < 12


def test_an_mpo_is_its_first_frame(tmp_path):
    path = tmp_path / "DJI_0001.JPG"
    scene((400, 300)).save(path, "MPO", save_all=True, append_images=[scene((160, 120))])
    (tmp_path / "._DJI_0001.JPG").write_bytes(b"resource fork")
    assert list_pictures(tmp_path) == [path]
    assert pixels(path).shape == (300, 400, 3)
    assert picture_size(path) == (400, 300)


@pytest.mark.parametrize(
    ("driver", "count", "dtype"),
    [
        ("GTiff", 3, np.uint16),
        ("GTiff", 1, np.float32),
        ("GTiff", 3, np.int16),
        ("PNG", 3, np.uint16),
        ("PNG", 1, np.uint16),
    ],
)
def test_deep_pictures_get_one_stretch_for_all_tiles(tmp_path, driver, count, dtype):
    path = write_raster(tmp_path / "deep", ramp(count, dtype), driver=driver)
    whole = pixels(path)
    assert whole.min() < 10 and whole.max() > 245
    assert 100 < whole.mean() < 155
    with open_picture(path) as picture:
        assert (np.asarray(picture.read(Box(40, 0, 64, 64)).image) == whole[:, 40:]).all()


def test_a_few_warm_pixels_stand_out_in_a_thermal_picture(tmp_path):
    celsius = np.full((1, 200, 200), 12.0, np.float32)
    celsius[0, 50:53, 50:53], celsius[0, :10] = 34, np.nan
    path = write_raster(tmp_path / "thermal.tif", celsius)
    assert pixels(path)[51, 51, 0] - pixels(path)[100, 100, 0] > 200
    assert validity(path).sum() == 190 * 200
    assert (pixels(Image.fromarray(celsius[0])) == pixels(path)).all()


@pytest.mark.parametrize("tagged_alpha", [False, True])
def test_near_infrared_hides_nothing_even_when_tagged_alpha(tmp_path, tagged_alpha):
    infrared = np.random.default_rng(0).integers(0, 200, (1, 40, 60), dtype=np.uint8)
    infrared[0, :5] = 0
    bands = np.concatenate([np.moveaxis(np.asarray(scene((60, 40))), -1, 0), infrared])
    path = write_raster(
        tmp_path / "rgbn.tif", bands, photometric="RGB", **({"alpha": "YES"} if tagged_alpha else {})
    )
    assert validity(path).all()
    assert (pixels(path) == GROUND).all()
    assert (pixels(path, bands=[4, 1, 2])[..., 0] == infrared[0]).all()


@pytest.mark.parametrize("kind", ["alpha", "mask", "nodata", "png", "palette"])
def test_missing_pixels_are_marked(tmp_path, kind):
    present = np.ones((40, 60), bool)
    present[:, :10] = False
    image, path = scene((60, 40), red=[(30, 10, 40, 20)]), tmp_path / "a.tif"
    rgba = Image.merge("RGBA", [*image.split(), Image.fromarray(present).convert("L")])
    if kind == "png":
        rgba.save(path, "PNG")
    elif kind == "nodata":
        write_raster(path, np.moveaxis(np.asarray(image), -1, 0) * present, nodata=0)
    elif kind == "palette":
        write_raster(path, (np.asarray(image)[None, ..., 0] == 255) + present.astype(np.uint8), nodata=0)
        with rasterio.open(path, "r+") as dataset:
            dataset.write_colormap(1, {0: (9, 9, 9), 1: GROUND, 2: RED})
    elif kind == "alpha":
        write_raster(path, rgba, photometric="RGB", alpha="YES")
    else:
        with rasterio.open(write_raster(path, image), "r+") as dataset:
            dataset.write_mask(present)
    assert (validity(path) == present).all()  # pure red is 0 in two bands, and is still there
    assert (pixels(path) == np.asarray(image) * present[..., None]).all()


@pytest.mark.parametrize(
    ("count", "names", "red"),
    [
        (13, None, 4),
        (4, ["Blue", "Green", "Red", "NIR"], 3),
        (4, ["B02", "B03", "B04", "B08"], 3),
        (6, [f"SR_B{n}" for n in (1, 2, 3, 4, 5, 7)], 3),
        (7, [f"SR_B{n}" for n in range(1, 8)], 4),
        (7, [f"B{n}" for n in range(1, 8)], 3),
        (7, [*(f"SR_B{n}" for n in (1, 2, 3, 4, 5, 7)), "ST_B6"], 3),
        (9, ["B1", "B2", "B3", "B4", "B5", "B6_VCID_1", "B6_VCID_2", "B7", "B8"], 3),
        (7, [f"LC08_B{n}" for n in range(1, 8)], 4),
        (4, [f"LT05_B{n}" for n in range(1, 5)], 3),
        (11, [f"B{n}" for n in range(1, 12)], 4),
        (6, [f"B{n}" for n in range(2, 8)], 3),
        (4, ["B01", "B02", "B03", "B04"], 4),
        (7, [f"sur_refl_b0{n}" for n in range(1, 8)], 1),
        (4, [f"Nadir_Reflectance_Band{n}" for n in (2, 1, 3, 4)], 2),
        (4, ["b1", "b2", "b3", "b4"], 1),
    ],
)
def test_the_red_band_is_shown_red(tmp_path, count, names, red):
    bands = np.full((count, 64, 64), 500, np.uint16)
    bands[red - 1, :32] = 3000
    with rasterio.open(write_raster(tmp_path / "a.tif", bands), "r+") as dataset:
        if names:
            dataset.descriptions = names
    assert tuple(pixels(tmp_path / "a.tif")[0, 0]) == RED


@pytest.mark.parametrize("dtype, filler", [("uint16", 0), ("int16", -9999), ("float32", 0)])
@pytest.mark.parametrize("width", [64, 4500])
def test_filler_that_is_not_declared_is_no_ground(tmp_path, dtype, filler, width):
    ground = np.tile(np.linspace(1200, 2400, width).astype(dtype), (3, 64, 1))
    ground[:, 30:32, width // 2] = filler
    alone = write_raster(tmp_path / "alone.tif", ground)
    bordered = write_raster(tmp_path / "swath.tif", np.dstack([np.full_like(ground, filler), ground]))
    assert (validity(bordered) == (np.arange(2 * width) >= width)).all()
    assert abs(pixels(bordered)[:, width:] - pixels(alone)).mean() < (1 if width == 64 else 15)
    with open_picture(alone) as whole, open_picture(bordered) as swath:
        assert swath.covered_area() == pytest.approx(whole.covered_area(), rel=0.002)


def test_a_dark_picture_has_no_filler(tmp_path):
    night = np.zeros((3, 100, 100), np.uint8)
    night[:, 50:55, 50:55] = 200
    assert validity(write_raster(tmp_path / "a.tif", night)).all()


def test_a_folder_reads_or_names_every_picture(tmp_path, caplog):
    folder, elsewhere, image = tmp_path / "in", tmp_path / "card", scene((64, 48), red=[(0, 0, 16, 16)])
    for one in (folder / "day", elsewhere):
        one.mkdir(parents=True)
    for name, kind in [("a.jfif", "JPEG"), ("a.DNG", "TIFF"), ("b.DNG", "TIFF"), ("day/c.avif", "AVIF")]:
        image.save(folder / name, kind, quality=100)
    shutil.copy(Path(__file__).with_name("red_corner.heic"), folder / "d.HEIC")
    image.save(elsewhere / "e.png")
    for name, target in [
        ("linked", elsewhere),
        ("twice", elsewhere),
        ("again", folder / "day"),
        ("up", tmp_path),
    ]:
        (folder / name).symlink_to(target)
    found = {
        Path(one.image).relative_to(folder).as_posix(): one
        for one in detect(folder, model=None, detector=StubDetector())
    }
    assert "export it as a JPEG" in found.pop("b.DNG").error
    assert {name: len(one.boxes) for name, one in found.items()} == dict.fromkeys(
        ["a.jfif", "d.HEIC", "day/c.avif", "linked/e.png"], 1
    )
    assert "a.DNG" in caplog.text


def test_colour_tags_cog_and_vrt(tmp_path):
    path = write_raster(tmp_path / "bgr.tif", scene((60, 40), blue=[(0, 0, 9, 9)]), photometric="MINISBLACK")
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    for driver in ("COG", "VRT"):
        rasterio.shutil.copy(path, tmp_path / driver, driver=driver)
        assert tuple(pixels(tmp_path / driver)[0, 0]) == RED


@pytest.mark.parametrize("mode", ["L", "P", "1", "CMYK", "LA"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_other_modes_look_as_pillow_shows_them(tmp_path, mode, suffix):
    image = scene((60, 40), red=[(0, 0, 20, 20)]).convert(mode)
    path = tmp_path / f"a.{'jpg' if (mode, suffix) == ('CMYK', 'png') else suffix}"
    image.save(path, quality=100)
    assert abs(pixels(path) - np.asarray(image.convert("RGB"))).max() < 5


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (300, 300, 3), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(LookdownError, match=rf"a\.{suffix}: .*damaged"):
        pixels(path)


def test_bands_must_exist(tmp_path):
    path = write_raster(tmp_path / "a.tif", ramp())
    with pytest.raises(LookdownError, match="no band 4"):
        open_picture(path, [4, 3, 2])
    with pytest.raises(LookdownError, match="one band for grey"):
        open_picture(path, [1, 2])


def test_real_geotiffs_are_neither_dark_nor_washed_out(data):
    paths = sorted((data / "geotiffs").glob("*.tif"))
    assert len(paths) == 10
    for path in paths:
        shown = pixels(path)[validity(path)]
        assert 50 < shown.mean() < 190, path.name
        assert shown.std() > 20, path.name


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_any_window_is_that_part_of_the_whole(tmp_path, suffix):
    whole = np.random.default_rng(0).integers(0, 256, (40, 60, 3), dtype=np.uint8)
    Image.fromarray(whole).save(path := tmp_path / f"a.{suffix}")

    @given(st.floats(-9, 59), st.floats(-9, 39), st.floats(10, 70), st.floats(10, 70))
    def check(x, y, width, height):
        region = Box(x, y, x + width, y + height)
        x1, y1, x2, y2 = map(int, picture.clip(region))
        assert region.within(Box(x1, y1, x2, y2)) == region.within(picture.bounds)
        assert np.array_equal(picture.read(region).image, whole[y1:y2, x1:x2])

    with open_picture(path) as picture:
        check()


def test_a_turned_photo_has_the_same_boxes_alone_among_others_and_in_memory(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("a.jpg", "b.jpg"):
        scene((60, 40), red=[(0, 0, 16, 16)]).save(tmp_path / name, exif=exif, quality=100, subsampling=0)
    with Image.open(tmp_path / "a.jpg") as opened:
        sources = (tmp_path / "a.jpg", tmp_path, opened)
        found = [one for source in sources for one in detect(source, model=None, detector=StubDetector())]
    assert [[one.box for one in result.boxes] for result in found] == [[(24, 0, 40, 16)]] * 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_picture_with_a_spoilt_byte_is_shown_or_named_in_one_line(tmp_path, suffix):
    path, image = tmp_path / f"a.{suffix}", scene((32, 24), red=[(2, 2, 9, 9)])
    whole = (write_raster if suffix == "tif" else drone_photo)(path, image).read_bytes()

    @given(st.integers(0, min(len(whole), 700) - 1), st.integers(0, 127))
    def check(place, byte):
        path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
        try:
            with warnings.catch_warnings(action="ignore"), open_picture(path) as picture:
                assert picture.view(Box(0, 0, 32, 24)).mode == "RGB"
        except LookdownError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)

    check()


def test_a_photo_whose_xmp_is_broken_keeps_its_pixels_and_its_position(tmp_path):
    path = drone_photo(tmp_path / "a.jpg", scene((32, 24)), Remark="R&D")
    with open_picture(path) as picture:
        assert (picture.view().size, picture.flight.latitude, picture.flight.altitude) == (
            (32, 24),
            46.5,
            None,
        )


def test_a_box_that_ends_far_off_the_picture_is_drawn_as_far_as_it_shows():
    outline(image := scene((40, 30)), (10, 10, 1e30, 1e30), "red", 1)
    assert [image.getpixel(spot) for spot in [(39, 9), (9, 29), (39, 29)]] == [RED, RED, GROUND]
