"""Runs a compute shader on lavapipe through Vulkan itself, with no translator in between.

The shader's entry point is `main`, and its resources are buffers in descriptor set 0.
"""

import sys
from contextlib import ExitStack

import vulkan as vk

DESCRIPTOR_TYPES = {
    "storage": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    "read-only-storage": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    "uniform": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
}
COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE


def open_device():
    """Return lavapipe, with all its features of Vulkan 1.0 to 1.3 and its shader extensions."""
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    for physical in vk.vkEnumeratePhysicalDevices(instance):
        if "llvmpipe" in vk.vkGetPhysicalDeviceProperties(physical).deviceName:
            break
    else:
        sys.exit("no Vulkan device is lavapipe")
    # Lavapipe has one queue family and one memory type, so both are number 0 below.
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, queueCount=1, pQueuePriorities=[1.0])
    float_atomics = vk.VkPhysicalDeviceShaderAtomicFloatFeaturesEXT()
    version_1_3 = vk.VkPhysicalDeviceVulkan13Features(pNext=float_atomics)
    version_1_2 = vk.VkPhysicalDeviceVulkan12Features(pNext=version_1_3)
    version_1_1 = vk.VkPhysicalDeviceVulkan11Features(pNext=version_1_2)
    features = vk.VkPhysicalDeviceFeatures2(pNext=version_1_1)
    vk.vkGetPhysicalDeviceFeatures2(physical, features)
    extensions = [
        extension.extensionName
        for extension in vk.vkEnumerateDeviceExtensionProperties(physical, None)
        if extension.extensionName.startswith(("VK_KHR_shader_", "VK_EXT_shader_atomic_float"))
    ]
    info = vk.VkDeviceCreateInfo(
        pNext=features, pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions
    )
    return vk.vkCreateDevice(physical, info, None)


class Dispatch(ExitStack):
    """The owner of the Vulkan objects of one dispatch."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def create_object(self, kind, **fields):
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        self.callback(getattr(vk, f"vkDestroy{kind}"), self.device, handle, None)
        return handle

    def run(self, code, buffers, group_count):
        """Run `group_count` work groups, and return the writable `buffers` as signed words."""
        bindings = [
            vk.VkDescriptorSetLayoutBinding(
                binding=buffer.binding,
                descriptorType=DESCRIPTOR_TYPES[buffer.kind],
                descriptorCount=1,
                stageFlags=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            )
            for buffer in buffers
        ]
        set_layout = self.create_object("DescriptorSetLayout", pBindings=bindings)
        layout = self.create_object("PipelineLayout", pSetLayouts=[set_layout])
        descriptors = self.allocate_descriptors(set_layout, len(buffers))
        outputs = []
        for buffer in buffers:
            handle, mapped = self.upload_buffer(buffer.data)
            self.bind_buffer(descriptors[0], buffer, handle)
            if buffer.kind == "storage":
                outputs.append(mapped)
        self.submit_dispatch(self.create_pipeline(code, layout), layout, descriptors, group_count)
        return [word for mapped in outputs for word in memoryview(mapped).cast("i")]

    def upload_buffer(self, data):
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = self.create_object("Buffer", size=len(data), usage=usage)
        size = vk.vkGetBufferMemoryRequirements(self.device, buffer).size
        memory = vk.vkAllocateMemory(
            self.device, vk.VkMemoryAllocateInfo(allocationSize=size), None
        )
        self.callback(vk.vkFreeMemory, self.device, memory, None)
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, len(data), 0)
        mapped[:] = data
        return buffer, mapped

    def allocate_descriptors(self, set_layout, count):
        sizes = [
            vk.VkDescriptorPoolSize(type=descriptor_type, descriptorCount=count)
            for descriptor_type in set(DESCRIPTOR_TYPES.values())
        ]
        pool = self.create_object("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
        return vk.vkAllocateDescriptorSets(self.device, info)

    def bind_buffer(self, descriptor_set, buffer, handle):
        info = vk.VkDescriptorBufferInfo(buffer=handle, range=len(buffer.data))
        write = vk.VkWriteDescriptorSet(
            dstSet=descriptor_set,
            dstBinding=buffer.binding,
            descriptorCount=1,
            descriptorType=DESCRIPTOR_TYPES[buffer.kind],
            pBufferInfo=[info],
        )
        vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)

    def create_pipeline(self, code, layout):
        module = self.create_object("ShaderModule", codeSize=len(code), pCode=code)
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main"
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.device, None, 1, [info], None)[0]
        self.callback(vk.vkDestroyPipeline, self.device, pipeline, None)
        return pipeline

    def submit_dispatch(self, pipeline, layout, descriptors, group_count):
        pool = self.create_object("CommandPool")
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        buffers = vk.vkAllocateCommandBuffers(self.device, info)
        commands = buffers[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, COMPUTE, pipeline)
        vk.vkCmdBindDescriptorSets(commands, COMPUTE, layout, 0, 1, descriptors, 0, None)
        vk.vkCmdDispatch(commands, group_count, 1, 1)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)
