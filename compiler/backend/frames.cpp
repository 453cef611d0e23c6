// Digests the DWARF of the sandboxed code into a table that the runtime can search by itself.
#include "backend/code_generation.h"
#include "capabilities/instrument.h"
#include "support/table_writer.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

#include <set>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// The offsets at which the position in the source may change.
std::set<uint64_t> boundaries(DWARFContext &dwarf) {
  std::set<uint64_t> offsets{0};
  for (const std::unique_ptr<DWARFUnit> &unit : dwarf.compile_units())
    if (const DWARFDebugLine::LineTable *lines = dwarf.getLineTableForUnit(unit.get()))
      for (const DWARFDebugLine::Row &row : lines->Rows)
        offsets.insert(row.Address.Address);
  return offsets;
}

uint32_t locationAt(DWARFContext &dwarf, object::SectionedAddress address, Locations &locations) {
  const DIInliningInfo frames = dwarf.getInliningInfoForAddress(
      address, {DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, DINameKind::ShortName});
  uint32_t location = abi::kNone;
  for (const uint32_t depth : reverse(seq(frames.getNumberOfFrames()))) {
    const DILineInfo &frame = frames.getFrame(depth);
    if (frame.FunctionName != DILineInfo::BadString)
      location = locations.add(frame.FunctionName, frame.FileName, frame.Line, location);
  }
  return location;
}

} // namespace

Error describeFrames(const NativeCode &code, Locations &locations, Module &module) {
  Expected<std::unique_ptr<object::ObjectFile>> file =
      object::ObjectFile::createObjectFile({code.object, "code"});
  if (!file)
    return file.takeError();
  const std::unique_ptr<DWARFContext> dwarf = DWARFContext::create(**file);
  std::vector<abi::CodeRange> ranges;
  uint64_t size = 0;
  for (const object::SectionRef &section : (*file)->sections()) {
    if (cantFail(section.getName()) != kCodeSection)
      continue;
    size = section.getSize();
    for (const uint64_t offset : boundaries(*dwarf)) {
      const uint32_t location = locationAt(*dwarf, {offset, section.getIndex()}, locations);
      if (ranges.empty() || ranges.back().location != location)
        ranges.push_back({static_cast<uint32_t>(offset), location});
    }
  }

  TableWriter writer(module);
  auto *start = cast<GlobalVariable>(
      module.getOrInsertGlobal(("__start_" + kCodeSection).str(), writer.integer(0, 8)->getType()));
  start->setVisibility(GlobalValue::HiddenVisibility);
  GlobalVariable *frames = writer.define(
      writer.record<abi::Frames>(
          {ConstantStruct::getAnon({start, writer.integer(size)}),
           writer.plainTable<abi::CodeRange>(ranges), writer.plainTable(locations.entries()),
           writer.string(locations.strings()), writer.integer(code.largestFrame)}),
      kFramesSymbol);
  frames->setLinkage(GlobalValue::ExternalLinkage);
  frames->setVisibility(GlobalValue::HiddenVisibility);
  return Error::success();
}

} // namespace cheri::compiler
