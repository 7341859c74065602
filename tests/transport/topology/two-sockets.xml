<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x0000000f" complete_cpuset="0x0000000f" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_cpuset="0x0000000f" allowed_nodeset="0x00000003">
    <object type="Package" os_index="0" cpuset="0x00000003" complete_cpuset="0x00000003" nodeset="0x00000001" complete_nodeset="0x00000001">
      <object type="NUMANode" os_index="0" cpuset="0x00000003" complete_cpuset="0x00000003" nodeset="0x00000001" complete_nodeset="0x00000001" local_memory="1073741824"/>
      <object type="Core" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Core" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-10]">
        <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:2335] [0000:0000] 00" pci_link_speed="32"/>
        <object type="PCIDev" pci_busid="0000:10:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00" pci_link_speed="32">
          <object type="OSDev" name="mlx5_0" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:10:01.1" pci_type="0207 [15b3:1021] [0000:0000] 00" pci_link_speed="32">
          <object type="OSDev" name="mlx5_1" osdev_type="3"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x0000000c" complete_cpuset="0x0000000c" nodeset="0x00000002" complete_nodeset="0x00000002">
      <object type="NUMANode" os_index="1" cpuset="0x0000000c" complete_cpuset="0x0000000c" nodeset="0x00000002" complete_nodeset="0x00000002" local_memory="1073741824"/>
      <object type="Core" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Core" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[90-90]">
        <object type="PCIDev" pci_busid="0000:90:00.0" pci_type="0302 [10de:2335] [0000:0000] 00" pci_link_speed="32"/>
        <object type="PCIDev" pci_busid="0000:90:01.0" pci_type="0207 [15b3:1021] [0000:0000] 00" pci_link_speed="32">
          <object type="OSDev" name="mlx5_2" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:90:01.1" pci_type="0207 [15b3:1021] [0000:0000] 00" pci_link_speed="32">
          <object type="OSDev" name="mlx5_3" osdev_type="3"/>
        </object>
      </object>
    </object>
  </object>
</topology>
