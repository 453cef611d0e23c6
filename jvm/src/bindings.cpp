#include "bindings.h"

#include <algorithm>

#include "unicode.h"

namespace cheri::jvm {
namespace {

std::string descriptorOf(const Type &type) {
  if (type.kind != Kind::Object)
    return {"LZBCSIJFDV"[static_cast<size_t>(type.kind)]};
  std::string name = type.name;
  std::ranges::replace(name, '.', '/');
  return name.starts_with('[') ? name : 'L' + name + ';';
}

std::string descriptorOf(const Member &method) {
  std::string descriptor = "(";
  for (const Type *parameter : method.parameters)
    descriptor += descriptorOf(*parameter);
  return encodeModifiedUtf8(decodeUtf8(descriptor + ')' + descriptorOf(*method.type)));
}

} // namespace

void Bindings::bind(JNIEnv *env, jobject reflected, const abi::Function *function,
                    kernel::Scope scope) {
  Member method = library().catalog().describe(env, reflected);
  const Type &declaring = *method.declaring;
  library().outlive(env, declaring.handle);
  std::string name = encodeModifiedUtf8(decodeUtf8(method.name.substr(declaring.name.size() + 1)));
  std::string descriptor = descriptorOf(method);

  std::unique_lock lock(mutex_);
  const BoundMethod &bound = methods_
                                 .try_emplace({&declaring, name + descriptor, function, scope},
                                              scopes_, std::move(method), function, scope)
                                 .first->second;
  lock.unlock();
  const JNINativeMethod native{name.data(), descriptor.data(), bound.code()};
  env->RegisterNatives(declaring.handle, &native, 1);
  propagate(env);
}

} // namespace cheri::jvm
