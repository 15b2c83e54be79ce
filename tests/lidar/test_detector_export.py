from pathlib import Path

import yaml

import drivewm

LOG = Path(__file__).parents[1] / "formats" / "v1" / "log"


def test_a_detectors_export_has_its_crop_and_admits_to_a_random_encoder(tmp_path, capsys):
    probe = ["jepa.channels=[16,32,64,64,128]", "detector.pretrained=false", "detector.probe=true"]
    drivewm.train("detector", data=LOG, out=tmp_path, config="smoke", steps=1, overrides=probe, device="cpu")
    result = drivewm.export_openpcdet(tmp_path / "export", model=tmp_path, stage="detector")
    assert yaml.safe_load(Path(result["settings"]).read_text())["DATA_CONFIG"]["FOV_POINTS_ONLY"] is True
    assert result["encoder"] == "random" and "its encoder is random" in capsys.readouterr().err
