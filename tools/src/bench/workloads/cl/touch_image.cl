// Writes one pixel in every 4 KiB, so that the whole image must exist.
kernel void touch_image(write_only image2d_t image) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(image, at * 32, (float4)((at.x % 255 + 1) / 255.0f));
}
