// With LOOP_HINTS set to `none` or `all`, takes the hints off every loop of a shader, or asks to unroll each.

enum { HEADER_WORDS = 5, PLAIN_LOOP_MERGE = 4 << 16 | 246, UNROLL = 1 };

static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *created) {
    const char *hints = getenv("LOOP_HINTS");
    uint32_t *words = memcpy(malloc(info->codeSize), info->pCode, info->codeSize);
    for (size_t at = HEADER_WORDS; hints && at < info->codeSize / sizeof *words; at += words[at] >> 16)
        if (words[at] == PLAIN_LOOP_MERGE) words[at + 3] = strcmp(hints, "all") ? 0 : UNROLL;
    VkShaderModuleCreateInfo changed = *info;
    changed.pCode = words;
    VkResult result = OF_DEVICE(vkCreateShaderModule)(device, &changed, allocator, created);
    free(words);
    return result;
}
