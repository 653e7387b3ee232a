from PIL import ExifTags, Image


def drone_photo(path, image, latitude=46.5, longitude=-92.25, lens=None, gps=None, xml="", **dji):
    """Saved as a DJI camera does: 50 m up, looking straight down, top to the north, seeing 50 m across.

    `xml` holds another maker's tags in place of DJI's.
    """
    tags = {"RelativeAltitude": "+50.00", "GimbalYawDegree": "+0.00", "GimbalPitchDegree": "-90.00"}
    tags = dji if xml else tags | dji
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items() if value)
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {attributes}>'
        f"{xml}</rdf:Description>"
        "</rdf:RDF></x:xmpmeta>"
    )
    exif = Image.Exif()
    sensor = {"FocalLength": 10.0, "FocalPlaneXResolution": float(image.width), "FocalPlaneResolutionUnit": 3}
    for name, value in (sensor if lens is None else lens).items():
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base[name]] = value
    position = {
        1: "NS"[latitude < 0],
        2: _sexagesimal(latitude),
        3: "EW"[longitude < 0],
        4: _sexagesimal(longitude),
    }
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps or position | {6: 250.0})
    image.save(path, exif=exif, xmp=xmp.encode(), quality=100, subsampling=0)
    return path


def _sexagesimal(degrees):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 4))
