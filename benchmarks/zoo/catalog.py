"""The zoo's models, by group."""

LIGHT = (
    "light_bvlc_alexnet",
    "light_densenet121",
    "light_inception_v1",
    "light_inception_v2",
    "light_resnet50",
    "light_shufflenet",
    "light_squeezenet",
    "light_vgg19",
    "light_zfnet512",
)
OCR = ("ocr_classifier", "ocr_detector", "ocr_recognizer")
# The others get random weights, so that a run needs few downloads.
PRETRAINED = {
    "resnet34": "resnet34.a1_in1k",
    "densenet121": "densenet121.ra_in1k",
    "regnety_002": "regnety_002.pycls_in1k",
    "mobilenetv4_conv_small": "mobilenetv4_conv_small.e2400_r224_in1k",
    "convnext_atto": "convnext_atto.d2_in1k",
}
TIMM = (
    *PRETRAINED,
    "cs3darknet_focus_s",
    "dla46_c",
    "dpn48b",
    "eca_resnext26ts",
    "ese_vovnet19b_dw",
    "fbnetc_100",
    "ghostnet_050",
    "hardcorenas_a",
    "hgnetv2_b0",
    "hrnet_w18_small",
    "inception_v3",
    "lcnet_050",
    "legacy_xception",
    "mixnet_s",
    "mnasnet_small",
    "mobileone_s0",
    "nf_regnet_b0",
    "repghostnet_050",
    "res2net50_48w_2s",
    "resnest14d",
    "rexnet_100",
    "selecsls42b",
    "skresnet18",
    "starnet_s050",
    "tf_efficientnetv2_b0",
)
VISION = ("ssdlite", "deeplabv3", "shufflenet_v2_x1_0", "unet", "yolo")
GROUPS = {"light": LIGHT, "ocr": OCR, "timm": TIMM, "vision": VISION}

_SIDES = {"ssdlite": 320, "yolo": 320}


def side_of(name: str) -> int:
    """The height and width of the photos that a model takes."""
    return _SIDES.get(name, 224)


def weights_of(name: str) -> str:
    if name in LIGHT:
        return "constant"
    return "trained" if name in OCR or name in PRETRAINED else "random"
