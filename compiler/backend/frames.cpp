// Digests the DWARF of the sandboxed code into a table that the runtime can search by itself.
#include "backend/code_generation.h"
#include "capabilities/instrument.h"
#include "support/builtins.h"
#include "support/table_writer.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ObjectFile.h>

#include <map>
#include <set>

using namespace llvm;

namespace cheri::compiler {
namespace {

/// The offsets at which the position in the source may change.
std::set<uint64_t> boundaries(DWARFContext &dwarf) {
  std::set<uint64_t> offsets;
  for (const std::unique_ptr<DWARFUnit> &unit : dwarf.compile_units())
    if (const DWARFDebugLine::LineTable *lines = dwarf.getLineTableForUnit(unit.get()))
      for (const DWARFDebugLine::Row &row : lines->Rows)
        offsets.insert(row.Address.Address);
  return offsets;
}

/// Each function's name in the source, by its offset. What the compiler itself wrote has none.
std::map<uint64_t, std::string> functionNames(const object::ObjectFile &file,
                                              const object::SectionRef &code) {
  std::map<uint64_t, std::string> names{{0, ""}};
  for (const object::SymbolRef &symbol : file.symbols()) {
    if (!code.containsSymbol(symbol) ||
        cantFail(symbol.getType()) != object::SymbolRef::ST_Function)
      continue;
    const StringRef name = cantFail(symbol.getName());
    names[cantFail(symbol.getValue())] =
        name.starts_with(kReservedPrefix) ? "" : demangle(name.split('.').first);
  }
  return names;
}

/// Line tables alone do not name a function that has nothing inlined into it, hence `function`.
uint32_t locationAt(DWARFContext &dwarf, object::SectionedAddress address, StringRef function,
                    Locations &locations) {
  if (function.empty())
    return abi::kNone;
  const DIInliningInfo frames = dwarf.getInliningInfoForAddress(
      address, {DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, DINameKind::ShortName});
  if (frames.getNumberOfFrames() == 0)
    return locations.add(function, "", 0, abi::kNone);
  uint32_t location = abi::kNone;
  for (const uint32_t depth : reverse(seq(frames.getNumberOfFrames()))) {
    const DILineInfo &frame = frames.getFrame(depth);
    location = locations.add(
        frame.FunctionName == DILineInfo::BadString ? function : StringRef(frame.FunctionName),
        frame.FileName, frame.Line, location);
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
    const std::map<uint64_t, std::string> names = functionNames(**file, section);
    std::set<uint64_t> offsets = boundaries(*dwarf);
    for (const uint64_t start : make_first_range(names))
      offsets.insert(start);
    for (const uint64_t offset : offsets) {
      const uint32_t location = locationAt(*dwarf, {offset, section.getIndex()},
                                           std::prev(names.upper_bound(offset))->second, locations);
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
