// Reads pixels as uchar4, and blends one of several ways that a switch picks.
__global__ void grayscale(const uchar4* pixels, unsigned char* gray, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar4 pixel = pixels[i];
    switch (pixel.w % 8) {
        case 0: gray[i] = pixel.x; break;
        case 1: gray[i] = 255 - pixel.y; break;
        case 2: gray[i] = pixel.z / 3; break;
        case 3: gray[i] = max(pixel.x, max(pixel.y, pixel.z)); break;
        case 4: gray[i] = (pixel.x + pixel.y + pixel.z) / 3; break;
        case 5: gray[i] = abs(pixel.x - pixel.z); break;
        default: gray[i] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
    }
}
