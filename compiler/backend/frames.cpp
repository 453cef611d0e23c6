// Digests the DWARF of the sandboxed code into a table that the runtime can search by itself.
#include "backend/code_generation.h"
#include "capabilities/instrument.h"
#include "support/builtins.h"
#include "support/table_writer.h"

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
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

/// Finds the position in the source of each address. Many addresses share a scope, which is a
/// function or one inlined copy of it, so each scope's callers are looked up only once.
class Positions {
public:
  Positions(DWARFContext &dwarf, Locations &locations) : dwarf_(dwarf), locations_(locations) {}

  /// Line tables alone do not name a function that has nothing inlined into it, hence `function`.
  uint32_t at(object::SectionedAddress address, StringRef function) {
    if (function.empty())
      return abi::kNone;
    DWARFUnit *unit = dwarf_.getCompileUnitForCodeAddress(address.Address);
    const DWARFDebugLine::LineTable *lines = unit ? dwarf_.getLineTableForUnit(unit) : nullptr;
    const uint32_t index = lines ? lines->lookupAddress(address) : 0;
    if (!lines || index == lines->UnknownRowIndex)
      return locations_.add(function, "", 0, abi::kNone);
    const DWARFDebugLine::Row &row = lines->Rows[index];
    const Scope scope = scopeOf(unit->getSubroutineForAddress(address.Address), function);
    return locations_.add(scope.name, fileName(*unit, row.File), row.Line, scope.caller);
  }

private:
  struct Scope {
    StringRef name;
    uint32_t caller = abi::kNone;
  };

  Scope scopeOf(DWARFDie entry, StringRef function) {
    while (entry && !entry.isSubroutineDIE())
      entry = entry.getParent();
    if (!entry)
      return {function};
    const std::pair key{entry.getDebugInfoEntry(), function.data()};
    if (const auto known = scopes_.find(key); known != scopes_.end())
      return known->second;
    const char *name = entry.getSubroutineName(DINameKind::ShortName);
    Scope scope{name ? name : function};
    if (!entry.isSubprogramDIE()) {
      const Scope outer = scopeOf(entry.getParent(), function);
      const auto number = [&](dwarf::Attribute of) { return dwarf::toUnsigned(entry.find(of), 0); };
      scope.caller = locations_.add(outer.name,
                                    fileName(*entry.getDwarfUnit(), number(dwarf::DW_AT_call_file)),
                                    number(dwarf::DW_AT_call_line), outer.caller);
    }
    return scopes_[key] = scope;
  }

  StringRef fileName(DWARFUnit &unit, uint64_t index) {
    const auto [name, isNew] = files_.try_emplace({&unit, index});
    if (isNew)
      dwarf_.getLineTableForUnit(&unit)->getFileNameByIndex(
          index, unit.getCompilationDir(), DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath,
          name->second);
    return name->second;
  }

  DWARFContext &dwarf_;
  Locations &locations_;
  DenseMap<std::pair<const DWARFDebugInfoEntry *, const char *>, Scope> scopes_;
  DenseMap<std::pair<const DWARFUnit *, uint64_t>, std::string> files_;
};

} // namespace

Error describeFrames(const NativeCode &code, Locations &locations, Module &module) {
  Expected<std::unique_ptr<object::ObjectFile>> file =
      object::ObjectFile::createObjectFile({code.object, "code"});
  if (!file)
    return file.takeError();
  const std::unique_ptr<DWARFContext> dwarf = DWARFContext::create(**file);
  Positions positions(*dwarf, locations);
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
      const uint32_t location =
          positions.at({offset, section.getIndex()}, std::prev(names.upper_bound(offset))->second);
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
