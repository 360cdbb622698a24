/* Classify a photo with an exported model whose input codes are its RGB pixels.
 *
 *   bittrue export resnet18.int8.safetensors --target x86_64-avx2 -o exported
 *   cc -O2 -I exported examples/classify.c exported/model.o -o classify
 *   ./classify cat.ppm
 *
 * The photo is a binary PPM without comments, already at the model's size.
 */
#include <stdio.h>

#include "model.h"

#define TOP 5

static uint8_t pixels[MODEL_INPUT0_SIZE];
static MODEL_OUTPUT0_TYPE codes[MODEL_OUTPUT0_SIZE];
static _Alignas(64) uint8_t workspace[MODEL_WORKSPACE_BYTES];

static int read_photo(const char *path) {
    static const int shape[] = MODEL_INPUT0_SHAPE; /* 1, height, width, 3 */
    FILE *file = fopen(path, "rb");
    int width, height, white;
    int fits = file && fscanf(file, "P6 %9d %9d %9d", &width, &height, &white) == 3 &&
               fgetc(file) != EOF && height == shape[1] && width == shape[2] && white == 255 &&
               fread(pixels, 1, sizeof pixels, file) == sizeof pixels;
    if (file) fclose(file);
    if (!fits) fprintf(stderr, "%s is no 8-bit PPM of %d x %d pixels\n", path, shape[2], shape[1]);
    return fits;
}

int main(int count, char **arguments) {
    static const float scales[] = MODEL_OUTPUT0_SCALES;
    static const int32_t zero_points[] = MODEL_OUTPUT0_ZERO_POINTS;
    static float scores[MODEL_OUTPUT0_SIZE];
    static char shown[MODEL_OUTPUT0_SIZE];
    if (count != 2) {
        fprintf(stderr, "usage: classify PHOTO.ppm\n");
        return 2;
    }
    if (!read_photo(arguments[1])) return 2;

    model_run(pixels, codes, workspace);

    /* Each class has a scale of its own, so the codes alone do not rank them. */
    for (int n = 0; n < MODEL_OUTPUT0_SIZE; n++)
        scores[n] = (float)(codes[n] - zero_points[n]) * scales[n];
    for (int rank = 0; rank < TOP && rank < MODEL_OUTPUT0_SIZE; rank++) {
        int best = -1;
        for (int n = 0; n < MODEL_OUTPUT0_SIZE; n++)
            if (!shown[n] && (best < 0 || scores[n] > scores[best])) best = n;
        shown[best] = 1;
        printf("%d %.9g\n", best, scores[best]);
    }
    return 0;
}
