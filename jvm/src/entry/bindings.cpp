#include "entry/bindings.h"

namespace cheri::jvm {

void Bindings::bind(JNIEnv *env, jobject declaration, const abi::Function *function,
                    policy::Scope scope) {
  Member method = loaded().catalog().describe(env, declaration);
  const Type &declaring = *method.declaring;
  loaded().outlive(env, declaring.handle);
  std::string name = method.jniName;
  std::string signature = method.signature;
  if (function != nullptr)
    function = &loaded().typed(*function, signature);

  std::unique_lock lock(mutex_);
  const BoundMethod &bound = methods_
                                 .try_emplace({&declaring, name + signature, function, scope},
                                              scopes_, std::move(method), function, scope)
                                 .first->second;
  lock.unlock();
  const JNINativeMethod native{name.data(), signature.data(), bound.code()};
  env->RegisterNatives(declaring.handle, &native, 1);
  propagate(env);
}

} // namespace cheri::jvm
