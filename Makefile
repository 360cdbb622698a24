# Each target sets up what it needs in .venv. It takes only the Python of .python-version.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := build/demo

export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: test demo benchmark gpu clean
.DELETE_ON_ERROR:

test: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -rs

demo: $(DEMO)/resnet18.onnx $(DEMO)/classes.json
	$(BIN)/bittrue quantize $(DEMO)/resnet18.onnx $(DEMO)/calibration \
		-o $(DEMO)/resnet18.int8.safetensors --preprocess imagenet --classes $(DEMO)/classes.json
	$(BIN)/bittrue run $(DEMO)/resnet18.int8.safetensors $(DEMO)/cat.png $(DEMO)/coffee.png
	$(BIN)/bittrue bench $(DEMO)/resnet18.int8.safetensors --against $(DEMO)/resnet18.onnx

# make benchmark IMAGES=FOLDER [OPTIONS="--models resnet18 --threads 1"]
benchmark: $(if $(IMAGES),$(VENV)/benchmarks.installed)
	$(if $(IMAGES),,$(error set IMAGES to a folder with calibration/, validation/ and validation.csv))
	$(BIN)/python -m pip uninstall --quiet --yes openvino-telemetry
	-$(MAKE) VENV=$(VENV)-litert $(VENV)-litert/litert.installed
	$(BIN)/python -m benchmarks --images "$(IMAGES)" $(OPTIONS)

# make gpu IMAGES=FOLDER
gpu: $(if $(IMAGES),$(addprefix $(VENV)/,dev.installed cuda.installed benchmarks.installed))
	$(if $(IMAGES),,$(error set IMAGES to a folder with calibration/, validation/ and validation.csv))
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'no GPU is visible'"
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks.gpu --images "$(IMAGES)" $(OPTIONS)

clean:
	rm -rf build

$(DEMO)/resnet18.onnx: examples/resnet18.py $(VENV)/demo.installed
	mkdir -p $(DEMO)
	$(BIN)/python $< $@

$(DEMO)/classes.json: examples/photos.py $(VENV)/demo.installed
	$(BIN)/python $< $(DEMO)

# One stamp for each list of optional dependencies.
$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# The pins allow only an old pydantic, which has no wheel for this Python.
$(VENV)/litert.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --only-binary pydantic-core --group litert
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
