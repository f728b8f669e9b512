# shellcheck shell=bash
# Root file systems and a kernel from Debian's packages, made in the current folder.
# Packages are only unpacked, never configured, so this needs no privileges.
PATH=$PATH:/usr/sbin:/sbin
apt_options=(-o APT::Sandbox::User="$(id -un)")

# use_release CODENAME: later packages come from that release, on the mirror that this machine uses.
use_release() {
  local mirror
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  mkdir -p apt/lists/partial apt/none
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >apt/sources.list
  apt_options+=(-o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts="$PWD/apt/none"
    -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt")
  apt-get "${apt_options[@]}" update -qq
}

# extract FOLDER PACKAGE...
extract() {
  local root=$1 package
  shift
  mkdir -p "$root" debs
  (cd debs && apt-get "${apt_options[@]}" download -qq "$@")
  for package in debs/*.deb; do dpkg-deb --extract "$package" "$root"; done
  rm -rf debs "$root"/usr/share/{doc,man,info,locale,lintian}
}

# make_root FOLDER PACKAGE...: with all that they depend on, and BusyBox for the everyday commands.
make_root() {
  local root=$1 packages command libraries=lib/x86_64-linux-gnu
  shift
  touch nothing-installed
  mapfile -t packages < <(
    apt-get "${apt_options[@]}" -s -o Dir::State::status="$PWD/nothing-installed" install --no-install-recommends busybox "$@" |
      awk '$1 == "Inst" && $2 !~ /^(perl|libperl|debconf|dpkg|usrmerge|libfile-|libtext-|libnumber-)/ { print $2 }'
  )
  extract "$root" "${packages[@]}"
  mkdir -p "$root"/{dev,proc,run,sys,tmp,var}
  rm -rf "$root/var/run"
  ln -s ../run "$root/var/run"
  for command in $("$root/$libraries/ld-linux-x86-64.so.2" --library-path "$root/$libraries" "$root/bin/busybox" --list); do
    compgen -G "$root/*bin/$command" >/dev/null || compgen -G "$root/usr/*bin/$command" >/dev/null ||
      ln -s busybox "$root/bin/$command"
  done
  printf '%s\n' root:x:0:0::/:/bin/sh qemu:x:107:107::/tmp:/bin/sh >"$root/etc/passwd"
  printf '%s\n' root:x:0: qemu:x:107: >"$root/etc/group"
}

# make_kernel: `vmlinuz` and `kernel/lib/modules`, with the vDPA simulator, which Debian does not build.
# The cloud kernel has NVMe and ext4 built in, so it boots without an initramfs.
make_kernel() {
  local release version headers=$PWD/packages/usr/src/linux-headers
  release=$(apt-cache depends linux-image-6.12-cloud-amd64 | sed -n 's/.*Depends: linux-image-//p')
  version=${release%-cloud-amd64}
  extract packages "linux-image-$release" "linux-headers-$release" "linux-headers-$version-common" \
    "linux-kbuild-$version" linux-source-6.12
  mkdir -p simulator kernel/lib/modules
  tar -xf packages/usr/src/linux-source-6.12.tar.xz -C simulator --transform 's|.*/||' --wildcards \
    '*/drivers/vhost/vringh.c' '*/drivers/vdpa/vdpa_sim/vdpa_sim*'
  echo 'obj-m := vringh.o vdpa_sim.o vdpa_sim_net.o' >simulator/Kbuild
  sed -i "s|/usr/src/linux-headers|$headers|" "$headers-$release/Makefile"
  make -s -C "$headers-$release" M="$PWD/simulator" CC=gcc CONFIG_DEBUG_INFO_BTF_MODULES= modules
  cp -R "$(find packages -type d -path "*/modules/$release")" kernel/lib/modules/
  install -D -t "kernel/lib/modules/$release/extra" simulator/*.ko
  depmod --basedir kernel "$release"
  cp "packages/boot/vmlinuz-$release" vmlinuz
}

# make_sandbox FOLDER: all that the image of a pod's sandbox holds.
make_sandbox() {
  mkdir -p "$1"
  echo 'int pause(void); int main(void) { return pause(); }' | gcc -x c -static -o "$1/pause" -
}
